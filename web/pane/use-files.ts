import { useRef } from "react";
import type { Client } from "../../src/client/index.js";
import { type Loaded, useLoad, useTick } from "../state/use-load.js";

const POLL_MS = 1500;
/** A large workspace is looked at less often, so that this takes at most a fifth of the gateway's time. */
const REST = 4;

/** `useLoad` for files, which a person can change with no entry in the log. */
export function useFiles<T>(key: string, load: (client: Client) => Promise<T>, revision: unknown): Loaded<T> {
  const tick = useTick(POLL_MS);
  const poll = useRef({ seen: tick, taken: tick, restUntil: 0 }).current;
  if (tick !== poll.seen && performance.now() >= poll.restUntil) poll.taken = tick;
  poll.seen = tick;
  const timed = (client: Client): Promise<T> => {
    const began = performance.now();
    poll.restUntil = Infinity;
    return load(client).finally(() => {
      poll.restUntil = performance.now() + (performance.now() - began) * REST;
    });
  };
  return useLoad(key, timed, `${revision} ${poll.taken}`);
}
