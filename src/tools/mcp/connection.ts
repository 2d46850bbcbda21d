import {
  type CallToolResult,
  Client,
  ProtocolError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { settlesWithin } from "../../base/wait.js";
import type { JsonObject } from "../../session/format/content.js";
import type { Workspace } from "../../workspace/workspace.js";
import type { ServerEntry } from "./entry.js";
import { ProcessTransport } from "./process-transport.js";

/** Long enough for `npx` to download a server. */
const START_MS = 30_000;
const GOODBYE_MS = 1000;

export interface ConnectOptions {
  workspace(): Promise<Workspace>;
  maxMessageBytes: number;
  fetch: typeof fetch;
  signal: AbortSignal;
}

export interface Connection {
  /** As the server lists them. */
  readonly tools: unknown[];
  /** False once the server is gone or unreachable. */
  isAlive(): boolean;
  call(name: string, args: JsonObject, signal: AbortSignal): Promise<CallToolResult>;
  close(): Promise<void>;
}

/**
 * The `initialize` handshake comes first, since some older servers die on a request that precedes it. A server that
 * speaks only the revisions without a handshake refuses it, and is then asked what it speaks.
 */
export function connect(entry: ServerEntry, options: ConnectOptions): Promise<Connection> {
  return open(entry, options, "legacy").catch((error) =>
    /unsupported protocol version/i.test(messageOf(error)) ? open(entry, options, "auto") : Promise.reject(error),
  );
}

async function open(entry: ServerEntry, options: ConnectOptions, mode: "legacy" | "auto"): Promise<Connection> {
  const transport = await transportOf(entry, options);
  const client = new Client({ name: "perdure", version: "1" }, { versionNegotiation: { mode } });
  let alive = true;
  client.onclose = (): void => {
    alive = false;
  };
  const explained = (error: unknown): Error => {
    const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : "";
    const ending = transport instanceof ProcessTransport ? transport.ending : undefined;
    return new Error(ending ?? oneLine(messageOf(error) + cause, 2000), { cause: error });
  };
  const close = async (): Promise<void> => {
    alive = false;
    if (transport instanceof StreamableHTTPClientTransport) {
      await settlesWithin(transport.terminateSession(), GOODBYE_MS);
    }
    await transport.close();
  };
  const start = async (timeout: number): Promise<unknown[]> => {
    await client.connect(transport, { timeout, signal: options.signal });
    if (!client.getServerCapabilities()?.tools) return [];
    return (await client.listTools(undefined, { timeout, signal: options.signal })).tools;
  };
  const patience = Math.min(entry.timeoutMs, START_MS);
  const starting = start(START_MS);
  const inTime = await settlesWithin(starting, patience);
  const listing = inTime ? starting : Promise.reject(new Error(`it did not answer within ${patience} ms`));
  const tools = await listing.catch(async (error) => {
    const failure = explained(error);
    await close();
    throw failure;
  });
  return {
    tools,
    isAlive: () => alive,
    call: (name, args, signal) =>
      client.callTool({ name, arguments: args }, { signal, timeout: entry.timeoutMs }).catch((error) => {
        // An HTTP server that restarted has forgotten this session, so the next call starts a new one.
        if (entry.type !== "stdio" && !(error instanceof ProtocolError) && !signal.aborted) alive = false;
        throw explained(error);
      }),
    close,
  };
}

async function transportOf(entry: ServerEntry, options: ConnectOptions): Promise<Transport> {
  if (entry.type === "stdio") {
    const workspace = await options.workspace();
    return new ProcessTransport(await workspace.spawn(entry.command, entry.args, entry.env), options.maxMessageBytes);
  }
  const Remote = entry.type === "sse" ? SSEClientTransport : StreamableHTTPClientTransport;
  return new Remote(new URL(entry.url), { requestInit: { headers: entry.headers }, fetch: options.fetch });
}
