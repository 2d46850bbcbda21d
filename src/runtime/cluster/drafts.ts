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
export function relayDrafts(peers: Peers, live: Live): Relay {
  const written = new Map<string, Outgoing>();

  // A failed send is ignored, since the whole reply follows in the log.
  const send = (to: string | null, message: Message): Promise<void> => peers.send(to, message).catch(() => undefined);

  peers.listen(["draft_began", "draft_wanted", "draft"], (received, from) => {
    const message = Message.safeParse(received).data;
    if (!message) return;
    const { session } = message;
    if (message.type === "draft") {
      live.mirror(session, message, from);
    } else if (message.type === "draft_began") {
      if (live.isFollowed(session)) void send(from, { type: "draft_wanted", session });
    } else {
      const outgoing = written.get(session);
      outgoing?.sent.set(from, 0);
      if (outgoing) void flush(session, outgoing);
    }
  });

  async function flush(session: string, outgoing: Outgoing): Promise<void> {
    const { after, deltas } = outgoing.draft;
    const behind = [...outgoing.sent].filter(([, start]) => start < deltas.length);
    if (outgoing.sending || behind.length === 0) return;
    outgoing.sending = true;
    const sends = behind.map(([peer, start]) => {
      outgoing.sent.set(peer, deltas.length);
      return send(peer, { type: "draft", session, after, start, deltas: deltas.slice(start) });
    });
    await Promise.all(sends);
    setTimeout(() => {
      outgoing.sending = false;
      void flush(session, outgoing);
    }, BATCH_MS).unref();
  }

  return {
    followed: (session) => void send(null, { type: "draft_wanted", session }),
    wrote(session, draft): void {
      const outgoing = written.get(session);
      if (outgoing?.draft === draft) {
        void flush(session, outgoing);
      } else {
        written.set(session, { draft, sent: new Map(), sending: false });
        // Every node hears of it, so a reply that is over in a moment is left to the log.
        setTimeout(() => {
          if (written.get(session)?.draft === draft) void send(null, { type: "draft_began", session });
        }, BATCH_MS).unref();
      }
    },
    ended: (session) => void written.delete(session),
  };
}
