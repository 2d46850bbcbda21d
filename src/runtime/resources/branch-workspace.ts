import { existsSync } from "node:fs";
import type { WorkspaceRef } from "../../session/format/checkpoint.js";
import type { Header } from "../../session/format/state.js";
import { boundElsewhere } from "../cluster/bound.js";
import type { Uses } from "../services.js";
import { usesWorkspace } from "./session-resources.js";

/** The workspace of session `name`, which branches off `parent`. It is filled at first use. */
export async function branchWorkspace(
  services: Uses<"workspaces" | "peers" | "agents" | "tools">,
  parent: Header,
  name: string,
): Promise<WorkspaceRef> {
  if (!(await usesWorkspace(services, parent))) return { kind: "managed", name };
  const { workspaces } = services;
  const ref = parent.workspace;
  const path = workspaces.pathOf(ref);
  const here = boundElsewhere(services, parent) === undefined ? path : undefined;
  const source = ref.kind === "managed" && !existsSync(path) ? ref.source : here;
  return { kind: "managed", name, source, mountAt: await workspaces.visiblePathOf(ref) };
}
