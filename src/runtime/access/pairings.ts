import { randomInt } from "node:crypto";
import { z } from "zod";
import { defaultOwnerOf, type LinkCode, OwnerName, Pairing, PairingRequest, type Sender } from "../../api/admin.js";
import type { SenderPairings } from "../../api/local-admin.js";
import { PerdureError } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import { hashOf } from "../../base/secrets.js";
import { oneLine } from "../../base/text.js";
import { validate } from "../../base/validate.js";
import { CHANNEL_NAMES } from "../../config/channels.js";

const Link = z.object({ owner: z.string(), session: z.string(), expiresAt: z.string(), usedBy: z.string().optional() });

export interface Pairings extends SenderPairings {
  /** The codes that strangers were given and that still hold. */
  pending(): Promise<PairingRequest[]>;
  /**
   * Admits the sender who has this code, or the one with this id, such as `telegram:12345`.
   * With no `owner` they become an owner of their own. Throws `not_found` for an unknown or expired code.
   */
  admit(codeOrId: string, owner?: string): Promise<Pairing>;
  list(): Promise<Pairing[]>;
  /** Takes a sender's id. Their sessions stay. */
  remove(id: string): Promise<void>;
  /** A code that `owner` types in a chat to attach it to `session`, which is the full id of one of theirs. */
  link(owner: string, session: string): Promise<LinkCode>;
}

const PAIRING = "pairing";
const REQUEST = "pairing-request";
const LINK = "link-code";

const REQUEST_MS = 3_600_000;
const REQUESTS_PER_CHANNEL = 20;
const LINK_MS = 600_000;
const SENDER_ID = new RegExp(`^(${CHANNEL_NAMES.join("|")}):\\w{1,50}$`);
/** No 0, O, 1 or I, since people retype these. */
const ALPHABET = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ";

function newCode(): string {
  const half = (): string => Array.from({ length: 4 }, () => ALPHABET[randomInt(ALPHABET.length)]).join("");
  return `${half()}-${half()}`;
}

/** Ignores case and punctuation, since people retype codes. */
function digest(code: string): string {
  return hashOf(code.toUpperCase().replace(/[^0-9A-Z]/g, ""));
}

/** The records of a kind that have not expired. The rest are removed on the way. */
async function unexpired<T extends { expiresAt: string }>(
  records: Records,
  kind: string,
  schema: z.ZodType<T>,
  now: number,
): Promise<T[]> {
  const live: T[] = [];
  for (const { key, value, version } of await records.list(kind)) {
    const item = schema.parse(value);
    if (Date.parse(item.expiresAt) > now) live.push(item);
    else await records.remove(kind, key, { ifVersion: version });
  }
  return live;
}

function senderOf(codeOrId: string, pending: readonly PairingRequest[]): Sender {
  const request = pending.find(({ id, code }) => id === codeOrId || digest(code) === digest(codeOrId));
  if (request) return { id: request.id, name: request.name };
  if (SENDER_ID.test(codeOrId)) return { id: codeOrId, name: "" };
  const advice = "A code lasts an hour. The sender gets a new one by writing to the bot again.";
  throw new PerdureError("not_found", `Nobody is waiting with the pairing code "${oneLine(codeOrId, 40)}". ${advice}`);
}

/** Who may talk to the agent in a chat, and as which owner. */
export function pairingsOf(records: Records, now: () => number = Date.now): Pairings {
  const inMs = (ms: number): string => new Date(now() + ms).toISOString();
  const pending = (): Promise<PairingRequest[]> => unexpired(records, REQUEST, PairingRequest, now());
  return {
    pending,
    async admit(codeOrId: string, owner?: string): Promise<Pairing> {
      const sender = senderOf(codeOrId.trim(), await pending());
      const name = owner === undefined ? defaultOwnerOf(sender.id) : validate(OwnerName, owner, "owner");
      const pairing = { ...sender, owner: name, createdAt: inMs(0) };
      await records.put(PAIRING, sender.id, pairing);
      await records.remove(REQUEST, sender.id);
      return pairing;
    },
    async list(): Promise<Pairing[]> {
      return (await records.list(PAIRING)).map(({ value }) => Pairing.parse(value));
    },
    async remove(id: string): Promise<void> {
      if (SENDER_ID.test(id) && (await records.remove(PAIRING, id))) return;
      throw new PerdureError("not_found", `"${oneLine(id, 60)}" is not paired. An id looks like telegram:12345.`);
    },
    async link(owner: string, session: string): Promise<LinkCode> {
      await unexpired(records, LINK, Link, now());
      const link = { code: newCode(), expiresAt: inMs(LINK_MS) };
      await records.put(LINK, digest(link.code), { owner, session, expiresAt: link.expiresAt }, { session });
      return link;
    },
    async ownerOf(id: string): Promise<string | undefined> {
      const stored = await records.get(PAIRING, id);
      return stored && Pairing.parse(stored.value).owner;
    },
    async admittedAt(id: string): Promise<number | undefined> {
      const stored = await records.get(PAIRING, id);
      return stored && Date.parse(Pairing.parse(stored.value).createdAt);
    },
    async request({ id, name }: Sender): Promise<string | undefined> {
      const channel = id.slice(0, id.indexOf(":") + 1);
      const waiting = (await pending()).filter((other) => other.id.startsWith(channel));
      if (waiting.length >= REQUESTS_PER_CHANNEL) return undefined;
      const request = { id, name: oneLine(name, 80), code: newCode(), expiresAt: inMs(REQUEST_MS) };
      return (await records.put(REQUEST, id, request, { ifVersion: 0 })) ? request.code : undefined;
    },
    async withdraw(id: string): Promise<void> {
      await records.remove(REQUEST, id);
    },
    async redeem(code: string, owner: string, message: string): Promise<string | undefined> {
      const stored = await records.get(LINK, digest(code));
      const link = stored && Link.parse(stored.value);
      if (!stored || link?.owner !== owner || Date.parse(link.expiresAt) <= now()) return undefined;
      if (link.usedBy !== undefined) return link.usedBy === message ? link.session : undefined;
      const options = { ifVersion: stored.version, session: link.session };
      return (await records.put(LINK, stored.key, { ...link, usedBy: message }, options)) ? link.session : undefined;
    },
  };
}
