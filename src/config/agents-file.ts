import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { AnyAgent } from "../api/agent-definition.js";
import { messageOf, PerdureError } from "../base/errors.js";

/** Runs the module that the setting `agents` names. Each agent in it is checked when the runtime opens. */
export async function loadAgents(file: string | undefined): Promise<readonly AnyAgent[] | undefined> {
  if (file === undefined) return undefined;
  const refusal = (why: string, cause?: unknown): PerdureError =>
    new PerdureError("invalid", `The agents file ${file} ${why}`, { cause });
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw refusal("does not exist, or is not a file.");
  const loaded: { default?: unknown } = await import(pathToFileURL(file).href).catch((error: unknown) => {
    throw refusal(`could not be loaded: ${messageOf(error)}`, error);
  });
  if (Array.isArray(loaded.default) && loaded.default.length > 0) return loaded.default;
  throw refusal("must export one or more agents as an array, like this: export default [support];");
}
