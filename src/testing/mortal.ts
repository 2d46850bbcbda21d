import { PerdureError } from "../base/errors.js";
import type { Records } from "../base/records.js";
import { deferred } from "../base/wait.js";
import { KEPT } from "../runtime/durable/kept-events.js";
import type { Interceptor } from "../runtime/effects.js";
import type { Host, HostOptions } from "../runtime/host.js";
import { openStorage, type Storage } from "../runtime/storage.js";
import type { SessionEvent } from "../session/format/events.js";
import type { Store } from "../store/store.js";

export class Crashed extends PerdureError {
  constructor() {
    super("unavailable", "The simulated process is dead.");
  }
}

/** A real host that can die as a process does: from that instant it stores nothing more, and releases no lease. */
export interface Mortal<H extends Host = Host> {
  readonly host: H;
  /** The store itself, which no crash affects. */
  readonly store: Store;
  readonly dead: boolean;
  readonly died: Promise<void>;
  /** Throws once the process is dead. With a name, it is a point at which the process may die. */
  point(name?: string): void;
  kill(): Promise<void>;
}

const WRITES = new Set<PropertyKey>(["append", "create"]);
const UNGUARDED = new Set<PropertyKey>(["watch", "scan", "close"]);

/** `diesAt` is asked before and after each write to a log, emit, model call, tool call and durable step. */
export async function openMortal<H extends Host>(
  options: HostOptions,
  open: (options: HostOptions, storage: Storage) => Promise<H>,
  diesAt: (point: string) => boolean,
): Promise<Mortal<H>> {
  const storage = await openStorage(options);
  let dead = false;
  const { promise: died, resolve: announce } = deferred();

  function die(): void {
    dead = true;
    announce();
  }

  function point(name?: string): void {
    if (!dead && name !== undefined && diesAt(name)) die();
    if (dead) throw new Crashed();
  }

  async function around<T>(what: string | undefined, effect: () => Promise<T>): Promise<T> {
    point(what && `before ${what}`);
    const result = await effect();
    point(what && `after ${what}`);
    return result;
  }

  const crashPoints: Interceptor = {
    model: (call, next) => around(`the model's ${call.purpose}`, () => next(call)),
    tool: (call, next) => around(`the effect of ${call.tool.name}`, () => next(call)),
    step: (call, next) => around(`the step ${call.name}`, () => next(call)),
  };

  const { records } = storage.store;
  const put: Records["put"] = (kind, ...rest) =>
    kind === KEPT ? around("keeping an event", () => records.put(kind, ...rest)) : records.put(kind, ...rest);
  const mortalRecords = new Proxy(records, {
    get: (real, method) => (method === "put" ? put : Reflect.get(real, method)),
  });
  const store = new Proxy(storage.store, {
    get(real, method): unknown {
      const value: unknown = Reflect.get(real, method);
      if (typeof value !== "function") return value === records ? mortalRecords : value;
      if (UNGUARDED.has(method)) return value.bind(real);
      return (...args: unknown[]) => {
        const events: SessionEvent[] | undefined = WRITES.has(method) ? args.find(Array.isArray) : undefined;
        return around(events?.map(({ type }) => type).join("+"), () => Reflect.apply(value, real, args));
      };
    },
  });
  const interceptors = [...(options.interceptors ?? []), crashPoints];
  const host = await open({ ...options, interceptors }, { ...storage, store }).catch(async (error: unknown) => {
    await storage.store.close();
    throw error;
  });
  return {
    host,
    store: storage.store,
    point,
    died,
    get dead(): boolean {
      return dead;
    },
    kill(): Promise<void> {
      die();
      return host.close({ drainMs: 0 });
    },
  };
}
