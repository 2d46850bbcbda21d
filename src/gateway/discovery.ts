import { createHmac, randomBytes } from "node:crypto";
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { isAlive } from "../base/system-program.js";
import { noticeIfSlow } from "../base/wait.js";
import type { Fetch } from "../client/transport.js";

// Every command loads this file, so it imports nothing heavy.

/** `instance` is a secret of one gateway process, by which it proves that it wrote the file. */
export interface Announcement {
  url: string;
  token: string;
  instance: string;
  pid: number;
}

/** Pass it whole to `createClient`. */
export interface FoundGateway extends Omit<Announcement, "instance"> {
  /** Has the gateway prove itself before each request, and follows it to another port after a restart. */
  fetch: Fetch;
}

const VERSION = 1;
const PROOF_MS = 10_000;

function fileIn(home: string): string {
  return join(home, "gateway.json");
}

export function proofOf(instance: string, challenge: string): string {
  return createHmac("sha256", instance).update(challenge).digest("hex");
}

/** Returns a function that withdraws the announcement. */
export function announce(home: string, announcement: Announcement): () => void {
  const draft = `${fileIn(home)}.${process.pid}`;
  writeFileSync(draft, JSON.stringify({ version: VERSION, ...announcement }), { mode: 0o600 });
  renameSync(draft, fileIn(home));
  return () => {
    if (announced(home)?.instance === announcement.instance) rmSync(fileIn(home), { force: true });
  };
}

function announced(home: string): Announcement | undefined {
  try {
    const { version, url, token, instance, pid } = JSON.parse(readFileSync(fileIn(home), "utf8"));
    const whole = [url, token, instance].every((value) => typeof value === "string") && Number.isInteger(pid);
    return version === VERSION && whole ? { url, token, instance, pid } : undefined;
  } catch {
    return undefined;
  }
}

/** The announcement, if the program at its address is the one that wrote it. That program is sent no secret. */
async function proven(home: string): Promise<Announcement | undefined> {
  const announcement = announced(home);
  if (!announcement || !isAlive(announcement.pid)) return undefined;
  const challenge = randomBytes(16).toString("hex");
  try {
    const { headers } = await fetch(`${announcement.url}/healthz`, {
      method: "HEAD",
      headers: { "perdure-challenge": challenge },
      redirect: "error",
      signal: AbortSignal.timeout(PROOF_MS),
    });
    return headers.get("perdure-proof") === proofOf(announcement.instance, challenge) ? announcement : undefined;
  } catch {
    return undefined;
  }
}

/** The gateway that is serving this home, if there is one. */
export async function findGateway(home: string, warn?: (message: string) => void): Promise<FoundGateway | undefined> {
  const slow = (): void =>
    warn?.(`Waiting for the gateway, process ${announced(home)?.pid}. If it is suspended, resume it or end it.`);
  const first = await noticeIfSlow(proven(home), slow);
  if (!first) return undefined;
  const send: Fetch = async (url, init) => {
    const now = await proven(home);
    if (!now) throw new PerdureError("unavailable", `The gateway of ${home} has stopped. Start it: perdure serve`);
    const { pathname, search } = new URL(url);
    const headers = new Headers(init.headers);
    if (headers.get("authorization") === `Bearer ${first.token}`) headers.set("authorization", `Bearer ${now.token}`);
    return fetch(now.url + pathname + search, { ...init, headers });
  };
  return { url: first.url, token: first.token, pid: first.pid, fetch: send };
}
