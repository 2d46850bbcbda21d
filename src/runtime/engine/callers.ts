import { AsyncResource } from "node:async_hooks";
import { rootOf } from "../../session/family.js";
import type { Entry } from "../../session/format/events.js";
import type { Header } from "../../session/format/state.js";

/** Bounds what is left of sessions that went on in another process. */
const MOST_SESSIONS = 10_000;

interface Scopes {
  byInput: Map<number, AsyncResource>;
  /** That of the run under way, which its sub-agents share. */
  current?: AsyncResource;
}

function scopeHere(): AsyncResource {
  return new AsyncResource("perdure.run");
}

/** Runs each run in the `AsyncLocalStorage` context of whoever started it. One driver performs many callers' runs. */
export class Callers {
  /** For a run that no caller in this process started: the context in which the runtime was opened. */
  readonly #neutral = scopeHere();
  readonly #sessions = new Map<string, Scopes>();

  /** Call it in the context of whoever appended the entries. */
  note(session: string, entries: readonly Entry[]): void {
    for (const entry of entries) {
      if (entry.type === "input" && entry.source.kind !== "schedule" && entry.source.kind !== "job")
        this.#scopesOf(session).byInput.set(entry.seq, scopeHere());
      if (entry.type === "run_ended")
        for (const input of entry.inputs) this.#sessions.get(session)?.byInput.delete(input);
    }
  }

  /** The run under way goes on in this context. Unless `always`, only if it has none. */
  adopt({ id, run }: Header, always = false): void {
    const input = run?.inputs[0];
    if (input === undefined || (!always && this.#sessions.get(id)?.byInput.has(input))) return;
    const scopes = this.#scopesOf(id);
    scopes.current = scopeHere();
    scopes.byInput.set(input, scopes.current);
  }

  forget(session: string): void {
    this.#sessions.delete(session);
  }

  within<T>(header: Header, work: () => T): T {
    const scopes = this.#sessions.get(rootOf(header));
    if (scopes && !header.spawn) scopes.current = scopes.byInput.get(header.run?.inputs[0] ?? 0);
    return (scopes?.current ?? this.#neutral).runInAsyncScope(work);
  }

  #scopesOf(session: string): Scopes {
    const known = this.#sessions.get(session);
    if (known) return known;
    const [oldest] = this.#sessions.keys();
    if (oldest !== undefined && this.#sessions.size >= MOST_SESSIONS) this.forget(oldest);
    const scopes: Scopes = { byInput: new Map() };
    this.#sessions.set(session, scopes);
    return scopes;
  }
}
