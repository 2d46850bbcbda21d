import type { AgentDefinition, ToolVerdict } from "../../src/api/agent-definition.js";

export const REPLACED = "Withheld.";
const VERDICTS: Record<string, ToolVerdict> = { refused: { deny: "Never." }, staffed: { ask: "operator" } };

/** Its hooks deny `refused`, leave `staffed` to the operator, and replace what `secret` gives. */
export function hookedAgent(tools: unknown[]) {
  return {
    name: "hooked",
    instructions: "Work.",
    tools,
    beforeModel: () => undefined,
    beforeTool: ({ tool }) => VERDICTS[tool],
    afterTool: ({ tool }) => (tool === "secret" ? { output: REPLACED } : undefined),
  } as AgentDefinition;
}
