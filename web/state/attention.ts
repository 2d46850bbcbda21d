import { useEffect, useMemo, useRef } from "react";
import { isForOwner } from "../../src/session/format/pending.js";
import { titleOf } from "../ui/format.js";
import { go, panes } from "./navigation.js";
import { Store, useStore } from "./store.js";
import { useWorkspace } from "./workspace.js";

/** Browsers have no notices on plain HTTP beyond loopback. */
export const noticePermission = new Store(globalThis.Notification?.permission ?? "denied");

export async function askForNotices(): Promise<void> {
  noticePermission.set(await Notification.requestPermission());
}

interface Wait {
  /** It makes one notice of those of several tabs. */
  tag: string;
  title: string;
  /** The session to open. An operator's approval is in the rail instead. */
  session?: string;
}

/** What waits for this person. Undefined until it is known. */
export function useWaits(): Wait[] | undefined {
  const workspace = useWorkspace();
  const { sessions } = useStore(workspace.list);
  const approvals = useStore(workspace.approvals);
  return useMemo(() => {
    if (!sessions || !approvals) return undefined;
    const own = sessions.flatMap((session) => {
      const asked = session.pending.find(isForOwner);
      return asked ? { tag: `${session.id}/${asked.id}`, title: titleOf(session), session: session.id } : [];
    });
    return [
      ...own,
      ...approvals.map(({ session, id, tool, owner }) => ({ tag: `${session}/${id}`, title: `${tool} for ${owner}` })),
    ];
  }, [sessions, approvals]);
}

/** Gives a browser notice for each new approval or question that the person is not looking at. */
export function useWaitingNotices(): void {
  const waits = useWaits();
  const known = useRef<Set<string>>(undefined);
  useEffect(() => {
    if (!waits) return;
    const before = known.current;
    known.current = new Set(waits.map(({ tag }) => tag));
    if (!before || globalThis.Notification?.permission !== "granted") return;
    for (const wait of waits) {
      const isInView = !document.hidden && document.hasFocus() && panes.get().session === wait.session;
      if (!before.has(wait.tag) && !isInView) notify(wait);
    }
  }, [waits]);
}

function notify({ tag, title, session }: Wait): void {
  try {
    new Notification(title, { body: "Waiting for you", tag }).onclick = (): void => {
      focus();
      if (session) go({ session });
    };
  } catch {
    // Chrome on Android allows notices only from a service worker. The title still has the count.
  }
}
