import { adminOf } from "./access/admin.js";
import type { Host, HostOptions } from "./host.js";
import { type OpenEngine, openEngine } from "./open-engine.js";
import { sessionsOf } from "./sessions.js";
import type { Storage } from "./storage.js";

export function hostOf({ engine, close }: OpenEngine): Host {
  return { sessions: (owner) => sessionsOf(engine, owner), admin: (owner) => adminOf(engine, owner), close };
}

export async function openHost(options: HostOptions, storage?: Storage): Promise<Host> {
  return hostOf(await openEngine(options, storage));
}

export type Opener = (options: HostOptions) => Promise<Host>;

/** The option of `openRuntime` by which `crashTest` opens a host that can die. It is not for users. */
export const OPENER = Symbol("opener");
