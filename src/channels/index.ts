import type { LocalRuntime } from "../api/local-admin.js";
import { messageOf, PerdureError } from "../base/errors.js";
import { outgoing } from "../base/network/outgoing.js";
import { configuredChannels } from "../config/channels.js";
import { secretValues } from "../config/secrets.js";
import type { Settings } from "../config/settings.js";
import { createMasker } from "../session/format/mask.js";
import type { Channel, ChannelOptions, Logger } from "./channel.js";
import type { Admission } from "./context.js";

type ChannelModule = { default: new (options: ChannelOptions) => Channel };

function rewriting(logger: Logger, rewrite: (message: string) => string): Logger {
  return {
    debug: (message) => logger.debug(rewrite(message)),
    info: (message) => logger.info(rewrite(message)),
    warn: (message) => logger.warn(rewrite(message)),
    error: (message) => logger.error(rewrite(message)),
  };
}

/** Connects each channel whose tokens are set, in the background. Close it before the runtime. */
export async function startChannels(
  runtime: LocalRuntime,
  settings: Settings,
  baseLogger: Logger,
  admission: Admission = {},
): Promise<{ close(): Promise<void> }> {
  const configured = configuredChannels(settings);
  for (const { name, missing } of configured) {
    if (missing) throw new PerdureError("invalid", `${name} needs all its tokens. ${missing} See docs/channels.md.`);
  }
  const admin = runtime.admin().channels();
  const mask = createMasker(secretValues(settings));
  const closing = new AbortController();
  const running = configured.map(async ({ name, tokens, apiUrl }) => {
    const logger = rewriting(baseLogger, (message) => mask(`${name}: ${message}`));
    try {
      const loaded: ChannelModule = await import(`./${name}/channel.js`);
      const { runChannel } = await import("./run-channel.js");
      const channel = new loaded.default({
        tokens,
        apiUrl,
        records: admin.records,
        network: outgoing(settings),
        logger,
      });
      await runChannel({ ...admission, runtime, admin, settings, name, channel, logger, mask, signal: closing.signal });
    } catch (error) {
      logger.error(`Stopped: ${messageOf(error)}`);
    }
  });
  return {
    async close(): Promise<void> {
      closing.abort();
      await Promise.all(running);
    },
  };
}
