import { expect, test } from "vitest";
import { defaultSettings } from "../../src/config/defaults.js";
import { reachableModels } from "../../src/model/reachable.js";
import { strictProvider } from "../support/strict-provider.js";

test("each provider that is set up lists its models, or says why not", async () => {
  const answers: Record<string, object | number> = {
    "/v1/models?limit=1000": { data: [{ id: "claude-x" }] },
    "/v1/models": { data: [{ id: "gpt-x" }, { id: "text-embedding-3-small" }] },
    "/v1beta/models?pageSize=1000": {
      models: [
        { name: "models/gemini-x", supportedGenerationMethods: ["generateContent"] },
        { name: "models/aqa", supportedGenerationMethods: ["generateAnswer"] },
      ],
    },
    "/api/v1/models": 401,
  };
  const { settings } = await strictProvider(undefined, (path) => answers[path]);
  expect(await reachableModels(defaultSettings("/none", { ...settings.env, OLLAMA_BASE_URL: undefined }))).toEqual([
    { name: "anthropic", models: ["anthropic/claude-x"], problem: null },
    { name: "openai", models: ["openai/gpt-x"], problem: null },
    { name: "google", models: ["google/gemini-x"], problem: null },
    { name: "openrouter", models: [], problem: "openrouter refused the key (401)." },
  ]);
});
