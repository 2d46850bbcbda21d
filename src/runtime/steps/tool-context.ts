import { roomOf } from "../../session/context/tokens.js";
import { parseCallId } from "../../session/format/calls.js";
import type { ToolContext } from "../../tools/tool.js";
import { entryAt, wholeText } from "../log/contents.js";
import type { Uses } from "../services.js";
import { type Commit, type SessionView, setupOf } from "./step.js";
import { subagentsOf } from "./subagents.js";

export type ToolNeeds = Uses<
  "agents" | "settings" | "store" | "blobs" | "tools" | "workspaces" | "peers" | "mask" | "now" | "serve"
>;

/** What a tool gets with one call. `onStart` gets the opening events of a sub-agent that the call starts. */
export function contextOf(
  services: ToolNeeds,
  session: SessionView,
  call: string,
  onStart: (events: Commit["create"]) => void = () => {},
): ToolContext {
  const { id, header, signal, resources } = session;
  const { reply, position } = parseCallId(call);
  return {
    header,
    agentContext: setupOf(session).agentContext,
    settings: services.settings,
    serve: services.serve,
    project: setupOf(session).project,
    signal,
    idempotencyKey: `${id}:${reply}:${position}`,
    now: services.now(),
    room: roomOf(setupOf(session).model),
    workspace: resources.workspace,
    seen: session.state.context.seen ?? [],
    mask: services.mask,
    blobs: services.blobs,
    records: services.store.records,
    subagents: subagentsOf(services, session, call, onStart),
    history: {
      async search(text, limit) {
        const hits = await services.store.search({ text, within: { session: id }, limit: limit + 1 });
        // The call that asks is in the log too.
        return hits.filter(({ seq }) => seq < reply).slice(0, limit);
      },
      async read(seq) {
        const entry = await entryAt(services, id, seq);
        return entry && wholeText(services, entry);
      },
    },
  };
}
