import type { GatewayAdmin } from "../api/local-admin.js";
import { PerdureError } from "../base/errors.js";
import { hashOf, sameHash } from "../base/secrets.js";
import { ADMIN } from "../session/format/state.js";
import type { Exchange } from "./env.js";

const RECHECK_MS = 1000;

export function bearerOf(c: Exchange): string | undefined {
  return /^bearer +(.+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
}

export interface Auth {
  /** Rejects for a caller who is nobody's. */
  ownerOf(c: Exchange): Promise<string>;
  /** Ends the open requests of callers who have lost their right. */
  recheck(): Promise<void>;
  /** Only behind an app's own sign-in: who is asking for the web page, or null for nobody. */
  visitorOf?(c: Exchange): Promise<string | null>;
}

/** Says whose a token is, and ends the open requests of one that is revoked. */
export class Authenticator implements Auth {
  readonly #adminHashes: readonly string[];
  readonly #tokens: GatewayAdmin | undefined;
  readonly #open = new Map<AbortController, string>();
  #timer: NodeJS.Timeout | undefined;

  constructor(adminTokens: readonly string[], tokens?: GatewayAdmin) {
    this.#adminHashes = adminTokens.map(hashOf);
    this.#tokens = tokens;
  }

  async ownerOf(c: Exchange): Promise<string> {
    const token = bearerOf(c);
    if (token === undefined) {
      throw new PerdureError("unauthorized", "This route needs a token. Send `Authorization: Bearer TOKEN`.");
    }
    const hash = hashOf(token);
    if (this.#adminHashes.some((admin) => sameHash(admin, hash))) return ADMIN;
    const owner = await this.#tokens?.ownerOfHash(hash);
    if (owner === undefined) {
      throw new PerdureError("unauthorized", "The token is unknown or was revoked. Ask the admin for a new one.");
    }
    this.#hold(c.get("lifetime"), hash);
    return owner;
  }

  /** Any process may revoke a token, so the store is asked for as long as a request is open. */
  async recheck(): Promise<void> {
    for (const hash of new Set(this.#open.values())) {
      // A store that can't be reached counts as no revocation: the request gets no new data from it either.
      const revoked = await this.#tokens?.ownerOfHash(hash).then(
        (owner) => owner === undefined,
        () => false,
      );
      if (!revoked) continue;
      for (const [lifetime, held] of this.#open) {
        if (held === hash) lifetime.abort(new PerdureError("unauthorized", "The token was revoked."));
      }
    }
  }

  #hold(lifetime: AbortController, hash: string): void {
    if (lifetime.signal.aborted) return;
    this.#open.set(lifetime, hash);
    lifetime.signal.addEventListener("abort", () => this.#open.delete(lifetime));
    this.#schedule();
  }

  #schedule(): void {
    this.#timer ??= setTimeout(async () => {
      await this.recheck();
      this.#timer = undefined;
      if (this.#open.size > 0) this.#schedule();
    }, RECHECK_MS).unref();
  }
}
