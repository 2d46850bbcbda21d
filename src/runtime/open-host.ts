import type { LocalSessions } from "../api/local-sessions.js";
import { adminOf } from "./access/admin.js";
import type { Host, HostOptions } from "./host.js";
import { type OpenEngine, openEngine } from "./open-engine.js";
import { sessionsOf } from "./sessions.js";
import type { Storage } from "./storage.js";

const MOST_OWNERS_KEPT = 256;

export function hostOf({ engine, close }: OpenEngine): Host {
  // A gateway asks at each request, and making an owner's methods takes longer than routing it.
  const kept = new Map<string, LocalSessions>();
  function sessions(owner: string): LocalSessions {
    if (kept.size > MOST_OWNERS_KEPT) kept.clear();
    const known = kept.get(owner) ?? sessionsOf(engine, owner);
    kept.set(owner, known);
    return known;
  }
  return { sessions, admin: (owner) => adminOf(engine, owner), close };
}

export async function openHost(options: HostOptions, storage?: Storage): Promise<Host> {
  return hostOf(await openEngine(options, storage));
}

export type Opener = (options: HostOptions) => Promise<Host>;

/** The option of `openRuntime` by which `crashTest` opens a host that can die. It is not for users. */
export const OPENER = Symbol("opener");
