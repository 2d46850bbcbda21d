import { z } from "zod";
import type { CreatedToken, NewToken, Token } from "../../api/admin.js";
import { PerdureError } from "../../base/errors.js";
import type { Records } from "../../base/records.js";
import { hashOf, newId, newSecret } from "../../base/secrets.js";
import { oneLine } from "../../base/text.js";
import { limitsOf, setLimits } from "./owner-limits.js";

/** Keyed by the token's hash, so the time of a look-up says nothing about the token. */
const TOKEN = "token";
const StoredToken = z.object({ id: z.string(), owner: z.string(), createdAt: z.string() });

export async function ownerOfHash(records: Records, hash: string): Promise<string | undefined> {
  const stored = await records.get(TOKEN, hash);
  return stored && StoredToken.parse(stored.value).owner;
}

export async function createToken(records: Records, { owner, ...changes }: NewToken): Promise<CreatedToken> {
  // Limits first, so that a crash leaves no token without them.
  const limits = await setLimits(records, owner, changes);
  const token = newSecret();
  const stored = { id: newId("token"), owner, createdAt: new Date().toISOString() };
  await records.put(TOKEN, hashOf(token), stored);
  return { ...stored, ...limits, token };
}

async function storedTokens(records: Records): Promise<{ hash: string; token: Token }[]> {
  const found: { hash: string; token: Token }[] = [];
  for (const { key, value } of await records.list(TOKEN)) {
    const stored = StoredToken.parse(value);
    found.push({ hash: key, token: { ...stored, ...(await limitsOf(records, stored.owner)) } });
  }
  return found.sort((a, b) => a.token.createdAt.localeCompare(b.token.createdAt));
}

export async function listTokens(records: Records): Promise<Token[]> {
  return (await storedTokens(records)).map(({ token }) => token);
}

export async function revokeTokens(records: Records, idOrOwner: string): Promise<Token[]> {
  const matching = (await storedTokens(records)).filter(({ token }) => [token.id, token.owner].includes(idOrOwner));
  if (matching.length === 0) {
    const advice = "`perdure token list` shows them.";
    throw new PerdureError("not_found", `No token has the id or owner "${oneLine(idOrOwner, 24)}". ${advice}`);
  }
  for (const { hash } of matching) await records.remove(TOKEN, hash);
  return matching.map(({ token }) => token);
}
