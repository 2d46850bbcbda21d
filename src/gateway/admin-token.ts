import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { GatewayAdmin } from "../api/local-admin.js";
import { ignoring, PerdureError } from "../base/errors.js";
import { writeOnce } from "../base/files.js";
import { newSecret } from "../base/secrets.js";
import type { Settings } from "../config/settings.js";
import { decodeText } from "../config/text-file.js";

const SHARED = "admin-token";

function fileOf(settings: Settings): string {
  return join(settings.home, "token");
}

function usable(token: string, where: string): string {
  if (/^[\x20-\x7e]+$/.test(token)) return token;
  throw new PerdureError("invalid", `The token in ${where} must be one line of ASCII. Remove it to get a new one.`);
}

/** The token that is set, or else the one that the home keeps. Writes nothing. */
export async function existingToken(settings: Settings): Promise<string | undefined> {
  if (settings.token !== undefined) return usable(settings.token.trim(), "PERDURE_TOKEN");
  const bytes = await readFile(fileOf(settings)).catch(ignoring("ENOENT"));
  return bytes && usable(decodeText(bytes).trim(), fileOf(settings));
}

/** The admin's token, which is generated once. Nodes share no disk, so a cluster keeps it in the database. */
export async function adminToken(settings: Settings, records: GatewayAdmin["records"]): Promise<string> {
  if (settings.token === undefined && settings.databaseUrl !== undefined) {
    await records.put(SHARED, "token", (await existingToken(settings)) ?? newSecret(), { ifVersion: 0 });
    return String((await records.get(SHARED, "token"))?.value ?? newSecret());
  }
  const existing = await existingToken(settings);
  if (existing !== undefined) return existing;
  const token = newSecret();
  writeOnce(fileOf(settings), `${token}\n`);
  return (await existingToken(settings)) ?? token;
}
