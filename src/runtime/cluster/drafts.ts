import { z } from "zod";
import { Delta } from "../../session/format/content.js";
import type { Peers } from "../../store/peers.js";
import type { Draft, Live, Relay } from "../log/live.js";

const BATCH_MS = 25;

const Message = z.discriminatedUnion("type", [
  z.object({ type: z.literal("draft_began"), session: z.string() }),
  z.object({ type: z.literal("draft_wanted"), session: z.string() }),
  z.object({
    type: z.literal("draft"),
    session: z.string(),
    after: z.number(),
    start: z.number(),
    deltas: z.array(Delta),
  }),
]);
type Message = z.infer<typeof Message>;

interface Outgoing {
  draft: Draft;
  /** How many deltas each process that asked has been sent. */
  sent: Map<string, number>;
  sending: boolean;
}

/** Carries replies that are being written to the processes that have followers for them, and to no others. */
export class DraftRelay implements Relay {
  readonly #peers: Peers;
  readonly #live: Live;
  readonly #outgoing = new Map<string, Outgoing>();

  constructor(peers: Peers, live: Live) {
    this.#peers = peers;
    this.#live = live;
    peers.listen(["draft_began", "draft_wanted", "draft"], (message, from) => {
      const known = Message.safeParse(message);
      if (known.success) this.#receive(known.data, from);
    });
  }

  followed(session: string): void {
    void this.#send(null, { type: "draft_wanted", session });
  }

  wrote(session: string, draft: Draft): void {
    const outgoing = this.#outgoing.get(session);
    if (outgoing?.draft === draft) {
      void this.#flush(session, outgoing);
    } else {
      this.#outgoing.set(session, { draft, sent: new Map(), sending: false });
      // Every node hears of it, so a reply that is over in a moment is left to the log.
      setTimeout(() => {
        if (this.#outgoing.get(session)?.draft === draft) void this.#send(null, { type: "draft_began", session });
      }, BATCH_MS).unref();
    }
  }

  ended(session: string): void {
    this.#outgoing.delete(session);
  }

  #receive(message: Message, from: string): void {
    const { session } = message;
    if (message.type === "draft") {
      this.#live.mirror(session, message, from);
    } else if (message.type === "draft_began") {
      if (this.#live.isFollowed(session)) void this.#send(from, { type: "draft_wanted", session });
    } else {
      const outgoing = this.#outgoing.get(session);
      outgoing?.sent.set(from, 0);
      if (outgoing) void this.#flush(session, outgoing);
    }
  }

  async #flush(session: string, outgoing: Outgoing): Promise<void> {
    const { after, deltas } = outgoing.draft;
    const behind = [...outgoing.sent].filter(([, start]) => start < deltas.length);
    if (outgoing.sending || behind.length === 0) return;
    outgoing.sending = true;
    const sends = behind.map(([peer, start]) => {
      outgoing.sent.set(peer, deltas.length);
      return this.#send(peer, { type: "draft", session, after, start, deltas: deltas.slice(start) });
    });
    await Promise.all(sends);
    setTimeout(() => {
      outgoing.sending = false;
      void this.#flush(session, outgoing);
    }, BATCH_MS).unref();
  }

  /** A failed send is ignored, since the whole reply follows in the log. */
  #send(to: string | null, message: Message): Promise<void> {
    return this.#peers.send(to, message).catch(() => undefined);
  }
}
