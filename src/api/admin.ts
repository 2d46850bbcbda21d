import { z } from "zod";
import { Pending } from "../session/format/state.js";
import { Name } from "./requests.js";
import type { Session } from "./views.js";

export const OwnerName = z
  .string()
  .regex(
    /^[A-Za-z0-9][\w.@|:+=-]{0,127}$/,
    "must be 1 to 128 letters, digits or . _ @ | : + = -, and begin with a letter or digit",
  );

/** Null lifts a limit, and one that is left out stays as it is. */
export const LimitChanges = z.strictObject({
  messagesPerMinute: z.number().int().positive().nullable().optional(),
  /** Dollars in one UTC day. */
  dailyCost: z.number().positive().nullable().optional(),
});
export type LimitChanges = z.infer<typeof LimitChanges>;

export const Limits = z.object({ messagesPerMinute: z.number().nullable(), dailyCost: z.number().nullable() });
export type Limits = z.infer<typeof Limits>;

/** Limits belong to the owner, so they hold for all of the owner's tokens and chats. */
export const NewToken = LimitChanges.extend({ owner: OwnerName });
export type NewToken = z.infer<typeof NewToken>;

export const Token = Limits.extend({ id: z.string(), owner: z.string(), createdAt: z.iso.datetime() });
export type Token = z.infer<typeof Token>;

export const CreatedToken = Token.extend({ token: z.string() });
export type CreatedToken = z.infer<typeof CreatedToken>;

/** `id` is `<channel>:<the platform's id for the sender>`. `name` is what they call themselves, and proves nothing. */
export const Sender = z.object({ id: z.string(), name: z.string() });
export type Sender = z.infer<typeof Sender>;

/** The owner that a sender becomes when they are paired to no other, such as `telegram-12345`. */
export function defaultOwnerOf(senderId: string): string {
  return senderId.replace(":", "-");
}

export const Pairing = Sender.extend({ owner: z.string(), createdAt: z.iso.datetime() });
export type Pairing = z.infer<typeof Pairing>;

export const PairingRequest = Sender.extend({ code: z.string(), expiresAt: z.iso.datetime() });
export type PairingRequest = z.infer<typeof PairingRequest>;

export const PairingList = z.object({ pairings: z.array(Pairing), pending: z.array(PairingRequest) });
export type PairingList = z.infer<typeof PairingList>;

/** `code` is a pairing code, or a sender's id. With no `owner` the sender becomes an owner of their own. */
export const NewPairing = z.strictObject({ code: z.string().min(1).max(100), owner: OwnerName.optional() });
export type NewPairing = z.infer<typeof NewPairing>;

export const LinkCode = z.object({ code: z.string(), expiresAt: z.iso.datetime() });
export type LinkCode = z.infer<typeof LinkCode>;

/** `standard` is the Standard Webhooks specification. */
export const Signature = z.enum(["standard", "github"]);
export type Signature = z.infer<typeof Signature>;

/** The agent sees `name` as the sender of each event. */
export const NewWebhook = z.strictObject({
  name: Name.optional(),
  /** One of the session's chats, such as `telegram/12345`. The default is the one in which it last spoke. */
  chat: z.string().min(1).max(200).optional(),
  /** Each delivery must be signed with the secret, and the secret alone opens nothing. */
  signature: Signature.optional(),
  /** With `signature`, the secret that the sender issued. The default is a new one. */
  secret: z.string().min(16).max(500).optional(),
});
export type NewWebhook = z.infer<typeof NewWebhook>;

export const Webhook = z.object({
  id: z.string(),
  session: z.string(),
  name: z.string(),
  /** The chat that gets the replies. */
  chat: z.string().optional(),
  signature: Signature.optional(),
  /** Where on the gateway to POST. */
  path: z.string(),
  createdAt: z.iso.datetime(),
});
export type Webhook = z.infer<typeof Webhook>;

export const CreatedWebhook = Webhook.extend({ secret: z.string() });
export type CreatedWebhook = z.infer<typeof CreatedWebhook>;

export const Emitted = z.object({ delivered: z.number().describe("How many sessions were waiting for it") });
export type Emitted = z.infer<typeof Emitted>;

/** A call that waits for the operator. `name`, `owner` and `agent` are its session's. */
export const Approval = Pending.pick({ id: true, tool: true, args: true, preview: true }).extend({
  session: z.string(),
  name: z.string().nullable(),
  owner: z.string(),
  agent: z.string().nullable(),
  since: z.iso.datetime(),
});
export type Approval = z.infer<typeof Approval>;

/** The model hears the `reason` of a denial. */
export const OperatorAnswer = z.strictObject({ allow: z.boolean(), reason: z.string().optional() });
export type OperatorAnswer = z.infer<typeof OperatorAnswer>;

/**
 * Who and what may reach the agent. Tokens, limits and pairings are the admin's alone. Every owner may make link codes and
 * webhooks for their own sessions. A token or secret is returned once.
 */
export interface Admin {
  createToken(request: NewToken): Promise<CreatedToken>;
  tokens(): Promise<Token[]>;
  /** Takes a token's id, or an owner's name for all of theirs. Returns what was revoked. Their sessions stay. */
  revokeToken(idOrOwner: string): Promise<Token[]>;
  setLimits(owner: string, changes: LimitChanges): Promise<Limits>;

  /** What waits for the operator, across owners, oldest first. Only for the admin. */
  approvals(): Promise<Approval[]>;
  /** Resolves once the answer is stored. A repeat changes nothing. Only for the admin. */
  settleApproval(session: string, id: string, answer: OperatorAnswer): Promise<Session>;

  pairings(): Promise<PairingList>;
  pair(request: NewPairing): Promise<Pairing>;
  /** Takes a sender's id, such as `telegram:12345`. */
  unpair(id: string): Promise<void>;
  /** A code that, typed in a chat, attaches the chat to the session. */
  link(session: string): Promise<LinkCode>;

  createWebhook(session: string, request?: NewWebhook): Promise<CreatedWebhook>;
  webhooks(): Promise<Webhook[]>;
  removeWebhook(id: string): Promise<void>;

  /** Gives a JSON value to every tool that waits for the event, and keeps it 7 days for later waits. Only for the admin. */
  emit(event: string, value?: unknown): Promise<Emitted>;
}
