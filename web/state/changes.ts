import { pause } from "../../src/base/wait.js";
import type { Client, Connection, SessionChange } from "../../src/client/index.js";
import { whileVisible } from "./visible.js";

export type News = SessionChange | { type: Connection };

const RETRY_MS = 2000;

async function read(client: Client, tell: (news: News) => void, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    try {
      for await (const change of client.changes({ signal, onConnection: (type) => tell({ type }) })) tell(change);
    } catch {
      tell({ type: "reconnecting" });
    }
    if (!signal.aborted) await pause(RETRY_MS);
  }
}

/** To spare connections, one of the tabs in view reads the stream and passes it on to the others. */
export function watchChanges(client: Client, token: string, hear: (news: News) => void, signal: AbortSignal): void {
  whileVisible(signal, (visible) => {
    const name = `perdure.changes.${token}`;
    const channel = new BroadcastChannel(name);
    channel.onmessage = ({ data }: MessageEvent<News>): void => hear(data);
    visible.addEventListener("abort", () => channel.close());
    const tell = (news: News): void => {
      if (visible.aborted) return;
      hear(news);
      channel.postMessage(news);
    };
    hear({ type: "connected" });
    hear({ type: "ready" });
    const lead = (): Promise<void> => read(client, tell, visible);
    // Locks are missing on plain HTTP beyond loopback, and refused where storage is blocked.
    if (navigator.locks) navigator.locks.request(name, { signal: visible }, lead).catch(lead);
    else void lead();
  });
}
