import { messageOf, PerdureError } from "../base/errors.js";
import { secretValues } from "../config/secrets.js";
import type { Host } from "../runtime/host.js";
import { createMasker } from "../session/format/mask.js";
import type { Channel, Logger } from "./channel.js";

export type { Logger } from "./channel.js";

/** The channels whose tokens are set. No other's library is loaded. */
async function openChannels(host: Host, logger: Logger): Promise<Channel[]> {
  const { env, channels: settings } = host.settings;
  const [telegram, discord, bot, app] = ["TELEGRAM_BOT", "DISCORD_BOT", "SLACK_BOT", "SLACK_APP"].map((name) =>
    env[`${name}_TOKEN`]?.trim(),
  );
  if (Boolean(bot) !== Boolean(app)) {
    const missing = bot ? "SLACK_APP_TOKEN (xapp-…)" : "SLACK_BOT_TOKEN (xoxb-…)";
    throw new PerdureError("invalid", `Slack needs two tokens, and ${missing} is not set. See docs/channels.md.`);
  }
  const channels: Channel[] = [];
  if (telegram) {
    const { TelegramChannel } = await import("./telegram/channel.js");
    channels.push(new TelegramChannel(telegram, settings.telegram.apiUrl, logger));
  }
  if (discord) {
    const { DiscordChannel } = await import("./discord/channel.js");
    channels.push(new DiscordChannel(discord, settings.discord.apiUrl, host.records, logger));
  }
  if (bot && app) {
    const { SlackChannel } = await import("./slack/channel.js");
    channels.push(new SlackChannel({ bot, app }, settings.slack.apiUrl, logger));
  }
  return channels;
}

function rewriting(logger: Logger, rewrite: (message: string) => string): Logger {
  return {
    debug: (message) => logger.debug(rewrite(message)),
    info: (message) => logger.info(rewrite(message)),
    warn: (message) => logger.warn(rewrite(message)),
    error: (message) => logger.error(rewrite(message)),
  };
}

/** Connects every configured chat channel, in the background and for as long as it takes. Close it before the host. */
export async function startChannels(host: Host, logger: Logger): Promise<{ close(): Promise<void> }> {
  const mask = createMasker(secretValues(host.settings));
  const channels = await openChannels(host, rewriting(logger, mask));
  const closing = new AbortController();
  const running = channels.map(async (channel) => {
    const named = rewriting(logger, (message) => mask(`${channel.name}: ${message}`));
    try {
      const { runChannel } = await import("./run-channel.js");
      await runChannel({ host, channel, logger: named, mask, signal: closing.signal });
    } catch (error) {
      named.error(`Stopped: ${messageOf(error)}`);
    }
  });
  return {
    async close(): Promise<void> {
      closing.abort();
      await Promise.all(running);
    },
  };
}
