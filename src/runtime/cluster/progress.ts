import { z } from "zod";
import { ProgressItem } from "../../api/views.js";
import type { Peers } from "../../store/peers.js";
import type { Live } from "../log/live.js";

/** How long a process's wish for a session's progress holds. Then it is offered to all again. */
const OFFER_MS = 2000;

const Message = z.discriminatedUnion("type", [
  z.object({ type: z.literal("progress_offered"), session: z.string() }),
  z.object({ type: z.literal("progress_wanted"), session: z.string() }),
  z.object({ type: z.literal("progress"), session: z.string(), progress: ProgressItem }),
]);

/** Carries the progress of calls to the processes that have followers for it, and to no others. */
export function relayProgress(peers: Peers, live: Live): void {
  const offers = new Map<string, { takers: Set<string>; latest: Map<string | null, ProgressItem> }>();
  // A failed send is ignored, since newer progress follows.
  const send = (to: string | null, message: z.infer<typeof Message>): void =>
    void peers.send(to, message).catch(() => undefined);

  live.relayProgress = (session, progress): void => {
    let offer = offers.get(session);
    if (!offer) {
      offer = { takers: new Set(), latest: new Map() };
      offers.set(session, offer);
      setTimeout(() => offers.delete(session), OFFER_MS).unref();
      send(null, { type: "progress_offered", session });
    }
    offer.latest.set(progress.call, progress);
    for (const peer of offer.takers) send(peer, { type: "progress", session, progress });
  };

  peers.listen(["progress_offered", "progress_wanted", "progress"], (received, from) => {
    const message = Message.safeParse(received).data;
    if (!message) return;
    const { session } = message;
    if (message.type === "progress") live.progress(session, message.progress);
    else if (message.type === "progress_offered") {
      if (live.wantsProgress(session)) send(from, { type: "progress_wanted", session });
    } else {
      const offer = offers.get(session);
      offer?.takers.add(from);
      for (const progress of offer?.latest.values() ?? []) send(from, { type: "progress", session, progress });
    }
  });
}
