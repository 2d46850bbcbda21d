import type { REST } from "@discordjs/rest";
import {
  CloseCodes,
  type SessionInfo,
  WebSocketManager,
  WebSocketShardEvents,
  WebSocketShardStatus,
} from "@discordjs/ws";
import { z } from "zod";
import { aborted } from "../../base/wait.js";
import type { ChannelOptions } from "../channel.js";
import { openSocketRelay } from "../socket-relay.js";

const POSITION = ["channel-position", "discord"] as const;
const Position = z.object({
  sessionId: z.string(),
  resumeURL: z.string(),
  sequence: z.number(),
  shardId: z.number(),
  shardCount: z.number(),
});

/** Messages in servers and in direct chats. Both carry their text when the bot is addressed, with no privileged intent. */
const INTENTS: number = (1 << 9) | (1 << 12);

export interface GatewayOptions extends Pick<ChannelOptions, "network" | "records"> {
  token: string;
  rest: REST;
  /** Resolves when the event is stored. False for one that was of no interest. */
  handle(type: string, data: unknown): Promise<boolean>;
  signal: AbortSignal;
}

/** The library takes no proxy, so with one it is told that the gateway is at a relay. */
class RelayedManager extends WebSocketManager {
  relayUrl: string | undefined;
  gatewayUrl = "";

  override async fetchGatewayInformation(force?: boolean): ReturnType<WebSocketManager["fetchGatewayInformation"]> {
    const information = await super.fetchGatewayInformation(force);
    this.gatewayUrl = information.url;
    return { ...information, url: this.relayUrl ?? information.url };
  }
}

async function disconnect(manager: WebSocketManager): Promise<void> {
  // A normal close code would end the session, which the next process should resume.
  const destroy = async (): Promise<void> => manager.destroy({ code: CloseCodes.Resuming });
  if ((await manager.fetchStatus()).first() !== WebSocketShardStatus.Connecting) return destroy();
  // The library leaves a socket that is still opening with no error handler, so let it get further first.
  const later = (): void => void destroy().catch(() => undefined);
  manager.once(WebSocketShardEvents.Hello, later).once(WebSocketShardEvents.Ready, later);
}

/**
 * Hands the gateway's events over one at a time. Discord has no acknowledgement: a resumed session replays what came
 * after a sequence number, so that number is saved only once its event is stored.
 */
export async function followGateway({ token, rest, records, network, handle, signal }: GatewayOptions): Promise<void> {
  let session: SessionInfo | null = Position.safeParse((await records.get(...POSITION))?.value).data ?? null;
  let stopped = false;
  let fail: (error: unknown) => void = () => {};
  const dispatcher = await network.socketDispatcher();
  const target = (): string => session?.resumeURL ?? manager.gatewayUrl;
  const relay =
    dispatcher && (await openSocketRelay(dispatcher, target, (error, to) => fail(network.explain(error, to))));
  const manager: RelayedManager = new RelayedManager({
    token,
    rest,
    intents: INTENTS,
    shardCount: 1,
    // The library may reconnect after `destroy`. It calls this first, so a promise that never settles stops it.
    retrieveSessionInfo: () =>
      stopped ? new Promise<never>(() => {}) : session && { ...session, resumeURL: relay?.url ?? session.resumeURL },
    updateSessionInfo: (_shard, info) => {
      session = info && session && info.resumeURL === relay?.url ? { ...info, resumeURL: session.resumeURL } : info;
    },
  });
  manager.relayUrl = relay?.url;
  // After a failure this stays rejected, so no later event can move the position past the one that failed.
  let handled = Promise.resolve();
  const failed = new Promise<never>((_resolve, reject) => {
    fail = reject;
    manager.on(WebSocketShardEvents.Error, reject);
    manager.on(WebSocketShardEvents.Dispatch, ({ t: type, d: data, s: sequence }) => {
      const position = session && { ...session, sequence };
      handled = handled.then(async () => {
        if (!stopped && (await handle(type, data)) && position) await records.put(...POSITION, position);
      });
      handled.catch(reject);
    });
    manager.connect().catch(reject);
  });
  try {
    await Promise.race([failed, aborted(signal)]);
  } finally {
    stopped = true;
    await disconnect(manager).finally(relay?.close);
    await handled.catch(() => undefined);
  }
}
