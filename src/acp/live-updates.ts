import type { SessionUpdate } from "@agentclientprotocol/sdk";
import { describeOutage } from "../api/outage.js";
import { messageFrom } from "../api/transcript.js";
import type { ProgressItem, StreamItem } from "../api/views.js";
import { textOf } from "../session/format/calls.js";
import type { Delta } from "../session/format/content.js";
import type { EntryOf } from "../session/format/events.js";
import { chunk, planOf, progressOf, resultOf, updatesOf } from "./updates.js";

const SPEAKERS = { text: "agent_message", reasoning: "agent_thought" } as const;
const NOTHING = { text: "", reasoning: "" };

/** Turns a session's stream into updates. An editor can't take text back, so none is sent twice. */
export class LiveUpdates {
  readonly #tools = new Map<string, string>();
  /** The current reply's text that the editor has, and how much of it the stream has resent since reconnecting. */
  #shown = { ...NOTHING };
  #received = { ...NOTHING };

  constructor(private readonly workspace: string) {}

  /** `own` is the input that the editor sent, and so already shows. */
  of(item: StreamItem | ProgressItem, own: number | undefined): SessionUpdate[] {
    switch (item.type) {
      case "delta":
        this.#received[item.kind] += item.text;
        return this.#reach(item.kind, this.#received[item.kind]);
      case "progress":
        return progressOf(item, this.#tools.get(item.call ?? ""));
      case "caught_up":
        this.#received = { ...NOTHING };
        return [];
      case "reply":
        return this.#reply(item);
      case "model_failed":
      case "recovered":
        return this.#forget() ? [chunk("agent_message", "\n\n> The reply broke off here.\n\n")] : [];
      case "retry_scheduled":
        return [chunk("agent_message", `\n\n> ${describeOutage(item)}\n\n`)];
      case "run_ended":
        this.#forget();
        return [];
      case "call_started":
        return [{ sessionUpdate: "tool_call_update", toolCallId: item.call, status: "in_progress" }];
      case "call_finished":
        return [resultOf({ ...item, id: item.call }, this.#tools.get(item.call))];
      case "configured":
        return item.approve ? [{ sessionUpdate: "current_mode_update", currentModeId: item.approve }] : [];
      case "todos_set":
        return [planOf(item.todos)];
      default: {
        const message = messageFrom(item);
        const isNew = message && !message.queued && (own === undefined || message.input !== own);
        return isNew ? updatesOf(message, this.workspace) : [];
      }
    }
  }

  #reach(kind: Delta["kind"], whole: string): SessionUpdate[] {
    const more = whole.slice(this.#shown[kind].length);
    this.#shown[kind] += more;
    return more === "" ? [] : [chunk(SPEAKERS[kind], more)];
  }

  #forget(): boolean {
    const hadText = this.#shown.text !== "";
    this.#shown = { ...NOTHING };
    this.#received = { ...NOTHING };
    return hadText;
  }

  #reply(entry: EntryOf<"reply">): SessionUpdate[] {
    const rest = (["reasoning", "text"] as const).flatMap((kind) => {
      const whole = textOf(entry.parts, kind);
      return whole.startsWith(this.#shown[kind]) ? this.#reach(kind, whole) : [];
    });
    this.#forget();
    const message = messageFrom(entry);
    for (const { id, name } of message?.calls ?? []) this.#tools.set(id, name);
    return [...rest, ...(message ? updatesOf({ ...message, text: "", reasoning: "" }, this.workspace) : [])];
  }
}
