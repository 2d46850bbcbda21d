import type { ChannelAdmin, LocalRuntime } from "../api/local-admin.js";
import { hasCode } from "../base/errors.js";
import type { ChannelName } from "../config/channels.js";
import type { Settings } from "../config/settings.js";
import type { Background } from "./background.js";
import type { Channel, Logger } from "./channel.js";

/** What a program that connects the channels itself may decide. */
export interface Admission {
  /** The agent of new sessions. */
  agent?: string;
  /** Gives a sender's owner, in place of pairings and the allow lists. */
  admit?(channel: ChannelName, sender: string): Promise<string | undefined>;
}

/** What the parts of one channel share while this process holds its connection. */
export interface Context extends Admission {
  runtime: LocalRuntime;
  admin: ChannelAdmin;
  settings: Settings;
  name: ChannelName;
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
  return hasCode(error, "unavailable", "disk_full");
}
