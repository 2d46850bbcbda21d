import type { Checkpoint } from "../format/checkpoint.js";
import type { EventOf } from "../format/events.js";
import type { Context, State } from "../format/state.js";
import { EMPTY_CONTEXT } from "./context.js";
import { foldHeader } from "./header.js";

export type BaseEvent = EventOf<"compacted" | "cleared" | "rewound">;

/** Gives an event the whole state that follows it. It holds only as the next entry, so append it with `ifHead`. */
export function withState<E extends BaseEvent>(event: E, next: State, now: number): E {
  const at = event.at ?? now;
  const header = foldHeader(next.header, { ...event, seq: next.header.head + 1, at, state: next });
  return { ...event, at, state: { header, context: next.context } };
}

export function cleared({ header, context }: State, now: number): BaseEvent {
  const { instructions, callerTools } = context;
  return withState({ type: "cleared" }, { header, context: { ...EMPTY_CONTEXT, instructions, callerTools } }, now);
}

export interface RewindTarget {
  scope: EventOf<"rewound">["scope"];
  state: State;
  checkpoint: Checkpoint | null;
}

const MISMATCH = {
  conversation: "The conversation was rewound to this point, but files and shell were not. They may hold later work.",
  files: "The user put the files and the shell back to an earlier state. Check them before you rely on what you did.",
};

export function rewound(current: State, { scope, state, checkpoint }: RewindTarget, now: number): BaseEvent {
  const talk = scope === "files" ? current : state;
  const header = { ...current.header, todos: talk.header.todos, checkpoint };
  const { instructions, callerTools } = current.context;
  const context: Context = { ...talk.context, instructions, callerTools, measured: null };
  if (scope !== "all" && checkpoint) {
    context.items = [...context.items, { kind: "notice", seq: header.head + 1, text: MISMATCH[scope] }];
  }
  return withState({ type: "rewound", to: state.header.head, scope }, { header, context }, now);
}
