import { z } from "zod";
import type { JsonObject } from "../session/format/content.js";
import type { Effect, Tool, ToolResult } from "./tool.js";

interface Definition<Args> extends Omit<Tool<Args>, "parameters" | "afterCrash" | "effect"> {
  afterCrash: "rerun" | "report" | Tool<Args>["afterCrash"];
  effect: Effect | Tool<Args>["effect"];
}

/** Left out of the model's schema, where they would cost tokens on every request. Validation still enforces them. */
const OMITTED = ["$schema", "additionalProperties", "minimum", "maximum", "minLength", "maxLength", "maxItems"];

export function builtinTool<Args>(definition: Definition<Args>): Tool<Args> {
  const { afterCrash, effect, input } = definition;
  let parameters: JsonObject | undefined;
  return {
    ...definition,
    input: z.preprocess(withoutNulls, input),
    get parameters(): JsonObject {
      parameters ??= JSON.parse(
        JSON.stringify(z.toJSONSchema(input), (key, value) => (OMITTED.includes(key) ? undefined : value)),
      ) as JsonObject;
      return parameters;
    },
    afterCrash: typeof afterCrash === "function" ? afterCrash : () => afterCrash,
    effect: typeof effect === "function" ? effect : () => effect,
  };
}

export function failure(output: string): ToolResult {
  return { output, isError: true };
}

/** Some models send null for each optional argument that they don't use. */
function withoutNulls(args: unknown): unknown {
  if (Array.isArray(args)) return args.map(withoutNulls);
  if (typeof args !== "object" || args === null) return args;
  const given = Object.entries(args).filter(([, value]) => value !== null);
  return Object.fromEntries(given.map(([name, value]) => [name, withoutNulls(value)]));
}
