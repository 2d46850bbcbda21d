import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { tryParseJson } from "../base/json.js";

// One private file for each server, outside the database, so that backups and bundles hold no token.

export const SIGN_INS_FOLDER = "mcp-sign-ins";

const SignIn = z.object({
  /** When the person signed in. A refresh keeps it. */
  at: z.number(),
  redirectUrl: z.string(),
  client: z.looseObject({ client_id: z.string(), client_secret: z.string().optional() }),
  tokens: z.looseObject({ access_token: z.string(), token_type: z.string(), refresh_token: z.string().optional() }),
  /** Where the tokens came from. A refresh goes only there. */
  discovery: z.looseObject({ authorizationServerUrl: z.string() }),
});
export type SignIn = z.infer<typeof SignIn>;

/** By address, so that a token never goes to another server of the same name. */
export function signInPath(home: string, url: string): string {
  return join(home, SIGN_INS_FOLDER, `${createHash("sha256").update(url).digest("hex").slice(0, 32)}.json`);
}

/** Undefined for a file that is missing or damaged, which signing in again mends. */
export function readSignIn(path: string): SignIn | undefined {
  try {
    return tryParseJson(readFileSync(path, "utf8"), SignIn);
  } catch {
    return undefined;
  }
}

export function secretsOf(signIn: SignIn | undefined): string[] {
  const { tokens, client } = signIn ?? {};
  const values = [tokens?.access_token, tokens?.refresh_token, tokens?.id_token, client?.client_secret];
  return values.filter((value) => typeof value === "string");
}

export function signInSecrets(home: string): string[] {
  const folder = join(home, SIGN_INS_FOLDER);
  try {
    return existsSync(folder) ? readdirSync(folder).flatMap((name) => secretsOf(readSignIn(join(folder, name)))) : [];
  } catch {
    return [];
  }
}
