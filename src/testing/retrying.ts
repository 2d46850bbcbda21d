import { randomUUID } from "node:crypto";
import type { Runtime } from "../index.js";

interface Attempts {
  current(): Runtime;
  retry(request: (runtime: Runtime) => Promise<unknown>): Promise<unknown>;
}

/** These give another object at once, whose own methods reach the store. */
const HANDLES = new Set<PropertyKey>(["session", "sessions"]);
const STREAMS = new Set<PropertyKey>(["follow", "changes"]);
const MESSAGES = new Set<PropertyKey>(["ask", "send"]);

/** A message is the second argument of `ask` and of both kinds of `send`, or its options are. */
function keyed([first, second, ...rest]: unknown[]): unknown[] {
  return [first, { ...Object(second), key: Object(second).key ?? randomUUID() }, ...rest];
}

function facade(attempts: Attempts, reach: (runtime: Runtime) => object): object {
  return new Proxy(reach(attempts.current()), {
    get(first, method): unknown {
      if (typeof Reflect.get(first, method) !== "function") return Reflect.get(first, method);
      return (...given: unknown[]): unknown => {
        const args = MESSAGES.has(method) ? keyed(given) : given;
        const on = <T>(runtime: Runtime): T => Reflect.get(reach(runtime), method)(...args);
        if (HANDLES.has(method)) return facade(attempts, on);
        return STREAMS.has(method) ? on(attempts.current()) : attempts.retry(on);
      };
    },
  });
}

/** A runtime whose calls are made again on the next process when a crash cuts them off. Each message gets a key. */
export function retrying<Output>(attempts: Attempts): Runtime<Output> {
  return facade(attempts, (runtime) => runtime) as Runtime<Output>;
}
