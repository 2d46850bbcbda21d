import { PerdureError } from "../base/errors.js";
import type { Host } from "../runtime/host.js";
import type { Background } from "./background.js";
import type { Channel, Logger } from "./channel.js";

/** What the parts of one channel share while this process holds its connection. */
export interface Context {
  host: Host;
  channel: Channel;
  logger: Logger;
  /** Hides secrets. A platform's errors can quote the bot's token. */
  mask: (text: string) => string;
  /** Fires when the connection is given up. */
  signal: AbortSignal;
  background: Background;
}

/** The store can't take writes for now. Nothing may be acknowledged or given up meanwhile. */
export function isOutage(error: unknown): boolean {
  return error instanceof PerdureError && (error.code === "unavailable" || error.code === "disk_full");
}
