import { type Schema, zodOf } from "../../api/schema.js";
import { defineTool, parametersOf, type ToolDefinition } from "../../api/tool-definition.js";
import type { Tool } from "../../tools/tool.js";

/** A value as the model gets it. */
export function outputOf(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

export function toolFrom(definition: ToolDefinition<unknown, unknown, string, Schema>): Tool {
  const { name, description, input, afterCrash, readOnly, needsApproval } = defineTool(definition);
  return {
    name,
    description,
    input: zodOf(input),
    custom: true,
    parameters: parametersOf(definition),
    subagents: readOnly && !needsApproval ? "all" : "forks",
    afterCrash: () => afterCrash,
    effect: () => (needsApproval ? "outside" : readOnly ? "none" : "own"),
    async run(args, { header, signal, idempotencyKey, steps, agentContext: context }) {
      const result = await definition.run(args, {
        session: header.id,
        owner: header.owner,
        context,
        signal,
        idempotencyKey,
        ...steps,
      });
      return { output: outputOf(result) };
    },
  };
}
