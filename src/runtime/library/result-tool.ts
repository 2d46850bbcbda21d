import { z } from "zod";
import { jsonSchemaOf, type Schema, zodOf } from "../../api/schema.js";
import { RESULT_TOOL } from "../../session/format/state.js";
import type { Tool } from "../../tools/tool.js";

const DESCRIPTION =
  "Gives your result and ends your turn. Call it last and by itself, with your answer to the user as text before it.";

export function resultTool(agent: string, output: Schema, warn: (message: string) => void): Tool {
  const described = jsonSchemaOf(output);
  if (!described) warn(`The output of ${agent} gives no JSON Schema, so the model must guess its shape.`);
  const { $schema: _dialect, $defs, ...shape } = described ?? { type: "object" };
  // Providers take only an object as a tool's arguments.
  const isObject = shape.type === "object";
  const wrapper = { type: "object", properties: { value: shape }, required: ["value"] };
  return {
    name: RESULT_TOOL,
    description: DESCRIPTION,
    input: isObject ? zodOf(output) : z.object({ value: zodOf(output) }).transform(({ value }) => value),
    parameters: { ...(isObject ? shape : wrapper), ...($defs !== undefined && { $defs }) },
    subagents: "none",
    givesResult: true,
    afterCrash: () => "rerun",
    effect: () => "own",
    run: () => Promise.reject(new Error("A result is recorded, not run.")),
  };
}
