import { defineTool, parametersOf, type ToolDefinition } from "../../api/tool-definition.js";
import type { Tool } from "../../tools/tool.js";

export function toolFrom(definition: ToolDefinition): Tool {
  const { name, description, input, afterCrash, readOnly, needsApproval } = defineTool(definition);
  return {
    name,
    description,
    input,
    custom: true,
    parameters: parametersOf(definition),
    subagents: readOnly && !needsApproval ? "all" : "forks",
    afterCrash: () => afterCrash,
    effect: () => (needsApproval ? "outside" : readOnly ? "none" : "own"),
    async run(args, { header, signal, idempotencyKey }) {
      const result = await definition.run(args, { session: header.id, owner: header.owner, signal, idempotencyKey });
      return { output: typeof result === "string" ? result : (JSON.stringify(result) ?? "") };
    },
  };
}
