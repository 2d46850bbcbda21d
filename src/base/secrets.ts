import { createHash, randomBytes, timingSafeEqual } from "node:crypto";

/** The prefix lets the masker recognise one wherever it is printed. */
export function newSecret(): string {
  return `pdr_${randomBytes(24).toString("hex")}`;
}

export function newId(kind: "token" | "hook"): string {
  return `${kind}-${randomBytes(8).toString("hex")}`;
}

/** SHA-256 in hex, which stored ids depend on. Secrets are random and long, so a slow hash would add nothing for them. */
export function hashOf(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

export function sameHash(a: string, b: string): boolean {
  return a.length === b.length && timingSafeEqual(Buffer.from(a), Buffer.from(b));
}
