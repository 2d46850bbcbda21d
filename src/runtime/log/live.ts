import type { ProgressItem } from "../../api/views.js";
import type { Delta } from "../../session/format/content.js";

/** A reply that is being written. Followers share it, so a slow one costs no memory of its own. */
export interface Draft {
  /** The log's head when the request was made. */
  readonly after: number;
  readonly deltas: Delta[];
}

export interface Listener {
  changed(): void;
  drafted?(draft: Draft): void;
  progressed?(progress: ProgressItem): void;
}

/** Carries drafts between machines. */
export interface Relay {
  followed(session: string): void;
  wrote(session: string, draft: Draft): void;
  ended(session: string): void;
}

/** Tells those in this process who wait on a session that its log changed, its reply grew or a call went on. */
export class Live {
  /** The runtime has closed, and nothing more will come. */
  ended = false;
  relay: Relay | undefined;
  /** Carries progress to other machines. */
  relayProgress: ((session: string, progress: ProgressItem) => void) | undefined;
  readonly #listeners = new Map<string, Set<Listener>>();
  readonly #drafts = new Map<string, Draft>();
  /** Other processes' drafts, kept only while someone here follows them. */
  readonly #mirrors = new Map<string, Draft & { writer: string }>();

  listen(session: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(session) ?? new Set();
    this.#listeners.set(session, listeners.add(listener));
    const draft = this.#drafts.get(session) ?? this.#mirrors.get(session);
    if (draft) listener.drafted?.(draft);
    else if (listener.drafted) this.relay?.followed(session);
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(session);
      if (!this.isFollowed(session)) this.#mirrors.delete(session);
    };
  }

  isFollowed(session: string): boolean {
    return [...(this.#listeners.get(session) ?? [])].some((listener) => listener.drafted);
  }

  /** Null means any session. */
  changed(session: string | null): void {
    for (const listeners of session === null ? this.#listeners.values() : [this.#listeners.get(session) ?? []]) {
      for (const listener of listeners) listener.changed();
    }
  }

  write(session: string, after: number, delta: Delta): void {
    const known = this.#drafts.get(session);
    const draft = known?.after === after ? known : { after, deltas: [] };
    this.#drafts.set(session, draft);
    draft.deltas.push(delta);
    for (const listener of this.#listeners.get(session) ?? []) listener.drafted?.(draft);
    this.relay?.wrote(session, draft);
  }

  /** Takes in another process's deltas from position `start`. After a gap, followers wait for the stored reply. */
  mirror(session: string, { after, start, deltas }: Draft & { start: number }, writer: string): void {
    const known = this.#mirrors.get(session);
    const draft = known?.after === after && known.writer === writer ? known : { after, writer, deltas: [] };
    if (start > draft.deltas.length || !this.isFollowed(session)) return;
    this.#mirrors.set(session, draft);
    for (const delta of deltas.slice(draft.deltas.length - start)) draft.deltas.push(delta);
    for (const listener of this.#listeners.get(session) ?? []) listener.drafted?.(draft);
  }

  wantsProgress(session: string): boolean {
    return [...(this.#listeners.get(session) ?? [])].some((listener) => listener.progressed);
  }

  /** Nothing is kept: a call repeats its progress each second, which serves a follower that comes late. */
  progress(session: string, progress: ProgressItem): void {
    for (const listener of this.#listeners.get(session) ?? []) listener.progressed?.(progress);
  }

  end(): void {
    this.ended = true;
    this.changed(null);
  }

  endDraft(session: string): void {
    this.#drafts.delete(session);
    this.relay?.ended(session);
  }
}
