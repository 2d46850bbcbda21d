import type { WorkspaceRef } from "../../session/format/checkpoint.js";
import type { Header } from "../../session/format/state.js";
import type { Uses } from "../services.js";

// In a cluster, a session in a person's own directory is bound to the node that has that directory.

export function directoryHere({ peers }: Uses<"peers">, path: string): WorkspaceRef {
  return peers ? { kind: "directory", path, node: peers.node } : { kind: "directory", path };
}

/** The node that has the session's directory, unless it is this one. */
export function boundElsewhere({ peers }: Uses<"peers">, { workspace }: Header): string | undefined {
  return peers && workspace.kind === "directory" && workspace.node !== peers.node ? workspace.node : undefined;
}

export function nodeIsAway(node: string): string {
  return `The session's directory is on the node ${node}, which is away. It goes on when \`perdure serve\` runs there.`;
}
