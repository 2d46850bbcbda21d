import { useEffect, useRef } from "react";
import type { Session } from "../../src/client/index.js";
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

function askedOf({ pending }: Session): string | undefined {
  return pending.find(isForOwner)?.id;
}

export function useWaitingCount(): number {
  return useStore(useWorkspace().list).sessions?.filter(askedOf).length ?? 0;
}

/** Gives a browser notice for each new approval or question that the person is not looking at. */
export function useWaitingNotices(): void {
  const { sessions } = useStore(useWorkspace().list);
  const known = useRef<Set<string>>(undefined);
  useEffect(() => {
    if (!sessions) return;
    const waiting = new Map(sessions.filter(askedOf).map((session) => [`${session.id}/${askedOf(session)}`, session]));
    const before = known.current;
    known.current = new Set(waiting.keys());
    if (!before || globalThis.Notification?.permission !== "granted") return;
    for (const [tag, session] of waiting) {
      if (before.has(tag) || (!document.hidden && document.hasFocus() && panes.get().session === session.id)) continue;
      notify(session, tag);
    }
  }, [sessions]);
}

function notify(session: Session, tag: string): void {
  try {
    // The tag makes one notice of those of several tabs.
    new Notification(titleOf(session), { body: "Waiting for you", tag }).onclick = (): void => {
      focus();
      go({ session: session.id });
    };
  } catch {
    // Chrome on Android allows notices only from a service worker. The title still has the count.
  }
}
