import { adminOf } from "./access/admin.js";
import type { Host, HostOptions } from "./host.js";
import { type OpenEngine, openEngine } from "./open-engine.js";
import { sessionsOf } from "./sessions.js";

export function hostOf({ engine, close }: OpenEngine): Host {
  return { sessions: (owner) => sessionsOf(engine, owner), admin: (owner) => adminOf(engine, owner), close };
}

export async function openHost(options: HostOptions): Promise<Host> {
  return hostOf(await openEngine(options));
}
