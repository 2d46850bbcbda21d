import { headerLines } from "../config/model-kinds.js";
import type { Settings } from "../config/settings.js";

/** The extra headers of a provider's requests, with their names in lower case, or why they can't be sent. */
export function headersOf(family: string, { env, modelHeaders }: Settings): Record<string, string> | string {
  const own = modelHeaders[family] ?? {};
  if (family !== "anthropic") return own;
  const custom = headerLines(env.ANTHROPIC_CUSTOM_HEADERS ?? "");
  if (!custom) return "ANTHROPIC_CUSTOM_HEADERS must have one `Name: value` on each line, in ASCII.";
  const workspace = env.ANTHROPIC_WORKSPACE_ID?.trim();
  if (workspace && !/^[\w-]+$/.test(workspace)) return "ANTHROPIC_WORKSPACE_ID must be an id, such as wrkspc_01AbC.";
  return { ...(workspace && { "anthropic-workspace-id": workspace }), ...custom, ...own };
}
