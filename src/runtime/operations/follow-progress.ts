import { endsProgress } from "../../api/progress.js";
import type { ProgressItem, StreamItem } from "../../api/views.js";
import { callId, callsOf } from "../../session/format/calls.js";
import type { Header } from "../../session/format/state.js";
import type { Uses } from "../services.js";

interface Child {
  id: string;
  stop(): void;
}

/** One follower's progress that is yet to be sent: the newest for each call, so a slow reader costs no more. */
export class ProgressQueue {
  readonly #services: Uses<"live" | "store" | "now">;
  readonly #notify: () => void;
  readonly #newest = new Map<string | null, ProgressItem>();
  /** By call, the sub-agents at work, and those among them whose logs have grown. */
  readonly #children = new Map<string, Child>();
  readonly #moved = new Map<string, Child>();
  readonly #stop: () => void;

  constructor(services: Uses<"live" | "store" | "now">, header: Header, notify: () => void) {
    this.#services = services;
    this.#notify = notify;
    this.#stop = services.live.listen(header.id, {
      changed() {},
      progressed: (progress) => {
        this.#newest.set(progress.call, progress);
        notify();
      },
    });
    for (const { id, child } of header.run?.calls ?? []) if (child) this.#watch(id, child);
  }

  /** Takes each entry that is newer than the header. */
  see(item: StreamItem): void {
    if (item.type === "call_deferred" && item.child) this.#watch(item.call, item.child);
    for (const call of this.#newest.keys()) if (endsProgress(item, call)) this.#newest.delete(call);
    for (const [call, { stop }] of this.#children) {
      // A sub-agent goes on after its parent's crash.
      if (item.type === "recovered" || !endsProgress(item, call)) continue;
      stop();
      this.#children.delete(call);
      this.#moved.delete(call);
    }
  }

  get isEmpty(): boolean {
    return this.#newest.size === 0 && this.#moved.size === 0;
  }

  async take(): Promise<ProgressItem | undefined> {
    for (const [call, progress] of this.#newest) {
      this.#newest.delete(call);
      return progress;
    }
    for (const [call, { id }] of this.#moved) {
      this.#moved.delete(call);
      // The sub-agent may have been deleted, or the store closed. The session's own log says so.
      return this.#stepOf(call, id).catch(() => undefined);
    }
    return undefined;
  }

  close(): void {
    this.#stop();
    for (const { stop } of this.#children.values()) stop();
  }

  #watch(call: string, id: string): void {
    if (this.#children.has(call)) return;
    const changed = (): void => {
      this.#moved.set(call, child);
      this.#notify();
    };
    const child = { id, stop: this.#services.live.listen(id, { changed }) };
    this.#children.set(call, child);
    changed();
  }

  /** It is read from the sub-agent's log, so it is masked, and the same whichever process runs it. */
  async #stepOf(call: string, id: string): Promise<ProgressItem | undefined> {
    const { store, now } = this.#services;
    const header = (await store.get(id))?.header;
    if (!header?.run) return undefined;
    const [reply] = await store.read(id, { before: header.head + 1, newestFirst: true, limit: 1, types: ["reply"] });
    const calls = reply?.type === "reply" ? callsOf(reply.parts) : [];
    const open = calls.find((_, at) => header.run?.calls.some((call) => call.id === callId(reply?.seq ?? 0, at)));
    const shown = open ?? calls.at(-1);
    const line = shown && (await import("../../tools/call-line.js")).callLine(shown.name, shown.args);
    const step = open ? line : `thinking${line ? `, after ${line}` : ""}`;
    return { type: "progress", call, elapsedMs: Math.max(0, now() - header.createdAt), step };
  }
}
