import { z } from "zod";
import type { AnyAgent } from "../api/agent-definition.js";
import { Callback } from "../api/tool-definition.js";
import { validate } from "../base/validate.js";
import { startChannels } from "../channels/index.js";
import { fetchHandler } from "../gateway/handler.js";
import type { Runtime } from "../index.js";
import { nodeListener } from "./node.js";
import { nameOf, ownerFrom, served } from "./opened.js";

type MaybeOwner = string | null | undefined | PromiseLike<string | null | undefined>;

/** `NodeRequest` is the type of the request that `handler.node` is given, such as Express's. */
export interface HandlerOptions<NodeRequest = unknown> {
  /** Whose request it is, or null for a 401. It can't give the admin. `nodeRequest` is set only under `handler.node`. */
  authenticate(request: Request, nodeRequest: NodeRequest): MaybeOwner;
  /** The agent of new sessions, and the only one that owners can choose. The default is to offer all, the first first. */
  agent?: AnyAgent | string;
  /** The path that the app mounts the handler under, such as `/ai`. */
  basePath?: string;
  /** A request with this bearer token is the admin's, and `authenticate` is not asked. With none, no request is. */
  adminToken?: string;
  /** Opens the OpenAI routes to owners, who can then call your models with no agent or hook. */
  openai?: boolean;
}

export interface Handler<NodeRequest = unknown> {
  (request: Request): Promise<Response>;
  /** The same, for Express and `node:http`. */
  node(request: NodeRequest, response: unknown): Promise<void>;
}

export interface ChatSender {
  /** Such as `telegram:12345`. */
  id: string;
  channel: "slack" | "discord" | "telegram";
  /** The platform's own id for them. */
  user: string;
}

export interface ChannelOptions {
  agent?: AnyAgent | string;
  /** Whose the sender's sessions are, or null to refuse them. It can't give the admin. The default is pairing. */
  admit?(sender: ChatSender): MaybeOwner;
}

const AgentOption = z.union([z.string(), z.looseObject({ name: z.string() })], "must be an agent or its name");

const CheckedHandler = z.strictObject({
  authenticate: Callback,
  agent: AgentOption.optional(),
  basePath: z
    .string()
    .regex(/^(\/(?!\.)[\w.~-]+)*\/?$/, "must be a plain path, such as /ai")
    .optional(),
  adminToken: z
    .string()
    .regex(/^[\x21-\x7e]{16,}$/, "must be 16 or more printable characters, with no space")
    .optional(),
  openai: z.boolean().optional(),
});

const CheckedChannels = z.strictObject({ agent: AgentOption.optional(), admit: Callback.optional() });

/** The HTTP API and the web page, to mount in an app behind its own sign-in. */
export function createHandler<NodeRequest = unknown>(
  runtime: Runtime,
  options: HandlerOptions<NodeRequest>,
): Handler<NodeRequest> {
  const { basePath = "", adminToken, openai } = validate(CheckedHandler, options, "options of createHandler");
  const handle = fetchHandler({
    ...served(runtime, nameOf(options.agent)),
    basePath: basePath.replace(/\/$/, ""),
    adminToken,
    openAiIsAdmins: !openai,
  });
  const answer = (request: Request, nodeRequest?: unknown): Promise<Response> =>
    handle(request, async () =>
      ownerFrom(await options.authenticate(request, nodeRequest as NodeRequest), "authenticate"),
    );
  return Object.assign((request: Request) => answer(request), { node: nodeListener(answer) });
}

/** Connects each of Slack, Discord and Telegram whose tokens are in the environment. Close it before the runtime. */
export async function connectChannels(
  runtime: Runtime,
  options: ChannelOptions = {},
): Promise<{ close(): Promise<void> }> {
  validate(CheckedChannels, options, "options of connectChannels");
  const agent = nameOf(options.agent);
  const { runtime: local, settings, logger } = served(runtime, agent);
  const admit = async (channel: ChatSender["channel"], user: string): Promise<string | undefined> =>
    ownerFrom(await options.admit?.({ id: `${channel}:${user}`, channel, user }), "admit") ?? undefined;
  return startChannels(local, settings, logger, { agent, admit: options.admit && admit });
}
