import { realpath } from "node:fs/promises";
import { join } from "node:path";
import type { TrustRecords } from "../../api/local-admin.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import { isObject } from "../../base/json.js";
import { readConfigFile } from "../../config/config-file.js";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import { isMissing, reasonOf } from "../files/disk.js";
import { digest } from "../text.js";
import { type Server, serversIn } from "./entry.js";

const KIND = "mcp-trust";

export interface ProjectServers {
  file: string;
  /** Empty when there is no file. */
  servers: Server[];
  /** A digest of the parsed file, which layout and comments don't change. */
  fingerprint: string;
  trusted: boolean;
  warnings: string[];
}

/** Reads the `.mcp.json` in a project's root, and starts nothing. */
export async function projectServers(root: string, records: TrustRecords): Promise<ProjectServers> {
  const file = join(root, ".mcp.json");
  const warnings: string[] = [];
  try {
    const real = await realpath(file);
    const realRoot = await realpath(root);
    if (!isWithin(realRoot, real)) throw new Error("it leads outside the project");
    const content = readConfigFile(real);
    const entries = content.mcpServers ?? content.servers ?? content;
    if (!isObject(entries)) throw new Error("mcpServers must be an object with one entry for each server");
    const servers = serversIn(entries, file, warnings);
    const fingerprint = digest(servers.map(({ name, entry }) => [name, entry]));
    return {
      file,
      servers,
      fingerprint,
      trusted: (await records.get(KIND, realRoot))?.value === fingerprint,
      warnings,
    };
  } catch (error) {
    if (error instanceof PerdureError) warnings.push(messageOf(error));
    else if (!isMissing(error)) warnings.push(`Skipped ${file}: ${reasonOf(error)}.`);
    return { file, servers: [], fingerprint: "", trusted: false, warnings };
  }
}

/** Trusts the content that the person was shown, given by its fingerprint. Null takes the trust back. */
export async function trustProjectServers(
  root: string,
  records: TrustRecords,
  fingerprint: string | null,
): Promise<void> {
  const key = await realpath(root);
  await (fingerprint === null ? records.remove(KIND, key) : records.put(KIND, key, fingerprint));
}
