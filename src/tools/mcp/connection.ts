import {
  Client,
  type ElicitResult,
  InsufficientScopeError,
  ProtocolError,
  ProtocolErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { LONGEST_TIMER_MS, settlesWithin } from "../../base/wait.js";
import { JsonObject } from "../../session/format/content.js";
import type { Workspace } from "../../workspace/workspace.js";
import { type ServerEntry, signsIn } from "./entry.js";
import { type ListedTool, type Listing, listOffers, type Requester } from "./listing.js";
import { ProcessTransport } from "./process-transport.js";
import { keepRawResults, rawResultOf } from "./raw-results.js";
import { storedAuth } from "./sign-in.js";

/** Long enough for `npx` to download a server. */
const START_MS = 30_000;
const OPTIONAL_MS = 5000;
const GOODBYE_MS = 1000;
const AnyResult = z.looseObject({ _meta: JsonObject.optional() });

export interface ConnectOptions {
  /** The server's name, for advice. */
  name: string;
  /** Where sign-ins are stored. */
  home: string;
  workspace(): Promise<Workspace>;
  maxMessageBytes: number;
  fetch: typeof fetch;
  signal: AbortSignal;
  /** Gets each token before it is used. */
  hide(secrets: readonly string[]): void;
}

/** Answers a question that the server sends while a call is open. `withdrawn` aborts when it stops waiting. */
export type Listener = (question: JsonObject, withdrawn: AbortSignal) => Promise<ElicitResult>;

/** Results are as the server sent them. */
export interface Connection {
  readonly listing: Listing;
  /** False once the server is gone or unreachable. */
  isAlive(): boolean;
  request(method: string, params: JsonObject, signal: AbortSignal): Promise<JsonObject>;
  /** It has no time limit of its own, since it may be waiting for a person. */
  call(tool: ListedTool, params: JsonObject, signal: AbortSignal): Promise<JsonObject>;
  /** Returns the way to stop listening. */
  listen(listener: Listener): () => void;
  close(): Promise<void>;
}

class Silence extends Error {}

function needsSignIn(error: unknown): boolean {
  if (error instanceof UnauthorizedError || error instanceof InsufficientScopeError) return true;
  if (error instanceof SdkHttpError && error.status === 401) return true;
  return error instanceof Error && needsSignIn(error.cause);
}

/**
 * On stdio the `initialize` handshake comes first, since some older servers die on a request that precedes it. A server
 * that refuses it, in whatever words, is then asked what it speaks. Over HTTP asking is harmless, so it comes first.
 */
export async function connect(entry: ServerEntry, options: ConnectOptions): Promise<Connection> {
  const asksFirst = entry.type === "http";
  try {
    return await open(entry, options, asksFirst ? "auto" : "legacy");
  } catch (error) {
    const cause = error instanceof Error ? error.cause : undefined;
    const mayDiffer = asksFirst ? !(cause instanceof Silence || needsSignIn(cause)) : cause instanceof ProtocolError;
    if (!mayDiffer || options.signal.aborted) throw error;
    return open(entry, options, asksFirst ? "legacy" : "auto").catch((second) =>
      Promise.reject(asksFirst ? second : error),
    );
  }
}

async function open(entry: ServerEntry, options: ConnectOptions, mode: "legacy" | "auto"): Promise<Connection> {
  const transport = await transportOf(entry, options);
  keepRawResults(transport);
  const client = new Client(
    { name: "perdure", version: "1" },
    { versionNegotiation: { mode }, capabilities: { elicitation: { form: {}, url: {} } } },
  );
  const listeners = new Set<Listener>();
  client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) => {
    // Such a question does not say which call it belongs to.
    const [listener] = listeners;
    if (listener && listeners.size === 1) return listener(params, mcpReq.signal);
    const why = "The user can be asked only while exactly one call is running. Make this call by itself.";
    throw new ProtocolError(ProtocolErrorCode.InvalidRequest, why);
  });
  let alive = true;
  client.onclose = (): void => {
    alive = false;
  };
  const explained = (error: unknown): Error => {
    if (needsSignIn(error) && signsIn(entry))
      return new Error(`it needs a sign-in. Run "perdure mcp login ${options.name}"`, { cause: error });
    const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : "";
    const ending = transport instanceof ProcessTransport ? transport.ending : undefined;
    return new Error(ending ?? oneLine(messageOf(error) + cause, 2000), { cause: error });
  };
  const failed = (error: unknown, signal: AbortSignal): never => {
    // An HTTP server that restarted has forgotten this session, so the next call starts a new one.
    if (entry.type !== "stdio" && !(error instanceof ProtocolError) && !signal.aborted) alive = false;
    throw explained(error);
  };
  const close = async (): Promise<void> => {
    alive = false;
    if (transport instanceof StreamableHTTPClientTransport) {
      await settlesWithin(transport.terminateSession(), GOODBYE_MS);
    }
    await transport.close();
  };
  const requester =
    (timeout: number, signal = options.signal): Requester =>
    async (method, params) => {
      const result = rawResultOf(await client.request({ method, params }, AnyResult, { timeout, signal }));
      if (result.resultType !== "input_required") return result;
      throw new ProtocolError(ProtocolErrorCode.InvalidRequest, "it has a question, which only a tool's call can ask");
    };
  const start = async (): Promise<Listing> => {
    await client.connect(transport, { timeout: 2 * START_MS, signal: options.signal });
    const capabilities = client.getServerCapabilities() ?? {};
    return listOffers(requester(START_MS), requester(OPTIONAL_MS), capabilities, client.getInstructions() ?? "");
  };
  const patience = Math.min(entry.timeoutMs, START_MS);
  const starting = start();
  const inTime = await settlesWithin(starting, patience);
  const started = inTime ? starting : Promise.reject(new Silence(`it did not answer within ${patience} ms`));
  const listing = await started.catch(async (error) => {
    const failure = explained(error);
    await close();
    throw failure;
  });
  return {
    listing,
    isAlive: () => alive,
    request: (method, params, signal) =>
      requester(entry.timeoutMs, signal)(method, params).catch((error) => failed(error, signal)),
    call({ name, inputSchema }, params, signal): Promise<JsonObject> {
      // The schema says which arguments also travel as HTTP headers.
      const toolDefinition = { name, inputSchema } as Tool;
      return client
        .callTool({ ...params, name }, { signal, timeout: LONGEST_TIMER_MS, toolDefinition })
        .then(rawResultOf, (error) => failed(error, signal));
    },
    listen(listener): () => void {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    close,
  };
}

async function transportOf(entry: ServerEntry, options: ConnectOptions): Promise<Transport> {
  if (entry.type === "stdio") {
    const workspace = await options.workspace();
    return new ProcessTransport(await workspace.spawn(entry.command, entry.args, entry.env), options.maxMessageBytes);
  }
  const Remote = entry.type === "sse" ? SSEClientTransport : StreamableHTTPClientTransport;
  const authProvider = signsIn(entry) ? storedAuth(entry.url, options) : undefined;
  return new Remote(new URL(entry.url), {
    requestInit: { headers: entry.headers },
    fetch: options.fetch,
    authProvider,
  });
}
