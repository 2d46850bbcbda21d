import type { Sampling } from "../../api/completion.js";
import type { JsonObject, ToolSpec } from "../../session/format/content.js";
import { invalid } from "./errors.js";

export function toolChoiceOf(
  choice: "auto" | "none" | "required" | { name: string } | null | undefined,
  tools: readonly ToolSpec[],
): Sampling["toolChoice"] {
  if (!choice || choice === "auto") return undefined;
  if (choice === "none") return tools.length > 0 ? { type: "none" } : undefined;
  if (choice === "required" && tools.length > 0) return { type: "required" };
  if (choice !== "required" && tools.some(({ name }) => name === choice.name)) {
    return { type: "tool", toolName: choice.name };
  }
  throw invalid("tool_choice", "'tool_choice' asks for a tool that is not in 'tools'.");
}

export function formatOf(
  format: { type: string; name?: string; description?: string; schema?: JsonObject } | null | undefined,
): Sampling["responseFormat"] {
  if (!format || format.type === "text") return undefined;
  return { type: "json", name: format.name, description: format.description, schema: format.schema };
}
