import { PerdureError } from "../../src/base/errors.js";
import type { Interceptor } from "../../src/runtime/effects.js";
import type { HostOptions } from "../../src/runtime/host.js";
import { openStorage } from "../../src/runtime/storage.js";
import type { SessionEvent } from "../../src/session/format/events.js";
import type { Store } from "../../src/store/store.js";
import { openTestHost } from "./host.js";

export class Crashed extends PerdureError {
  constructor() {
    super("unavailable", "The simulated process is dead.");
  }
}

const WRITES = new Set<PropertyKey>(["append", "create"]);

/**
 * A real host that can die as a process does: from that instant it stores nothing more, and releases no lease.
 * `diesAt` is asked before and after each write to a log, model call and tool call, and wherever a test calls `point`.
 */
export async function mortalHost(options: HostOptions, diesAt: (point: string) => boolean = () => false) {
  const storage = await openStorage(options);
  const { promise: died, resolve: announce } = deferred();
  let dead = false;

  function die() {
    dead = true;
    announce();
  }

  function point(name?: string) {
    if (!dead && name !== undefined && diesAt(name)) die();
    if (dead) throw new Crashed();
  }

  async function call(method: PropertyKey, args: unknown[]) {
    const events = WRITES.has(method) ? (args.find(Array.isArray) as SessionEvent[]) : undefined;
    const what = events?.map(({ type }) => type).join("+");
    point(what && `before ${what}`);
    const result = await Reflect.apply(Reflect.get(storage.store, method), storage.store, args);
    point(what && `after ${what}`);
    return result;
  }

  async function around<T>(what: string, effect: () => Promise<T>) {
    point(`before ${what}`);
    const result = await effect();
    point(`after ${what}`);
    return result;
  }

  const crashPoints: Interceptor = {
    model: (call, next) => around(`the model's ${call.purpose}`, () => next(call)),
    tool: (call, next) => around(`the effect of ${call.tool.name}`, () => next(call)),
  };

  const store = new Proxy(storage.store, {
    get(real, method) {
      const value = Reflect.get(real, method);
      if (typeof value !== "function") return value;
      if (method === "watch" || method === "scan" || method === "close") return value.bind(real);
      return (...args: unknown[]) => call(method, args);
    },
  }) as Store;
  const interceptors = [...(options.interceptors ?? []), crashPoints];
  const host = await openTestHost({ ...options, interceptors }, { ...storage, store });
  return {
    host,
    /** The store itself, which no crash affects. */
    store: storage.store,
    point,
    died,
    get dead() {
      return dead;
    },
    kill() {
      die();
      return host.close({ drainMs: 0 });
    },
  };
}

export type MortalHost = Awaited<ReturnType<typeof mortalHost>>;

export function deferred<T = void>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((done) => {
    resolve = done;
  });
  return { promise, resolve };
}
