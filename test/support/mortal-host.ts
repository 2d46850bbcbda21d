import type { HostOptions } from "../../src/runtime/host.js";
import { openMortal } from "../../src/testing/mortal.js";
import { openTestHost } from "./host.js";

/** A test host that can die as a process does. */
export function mortalHost(options: HostOptions, diesAt: (point: string) => boolean = () => false) {
  return openMortal(options, openTestHost, diesAt);
}

export type MortalHost = Awaited<ReturnType<typeof mortalHost>>;

export function deferred<T = void>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((done) => {
    resolve = done;
  });
  return { promise, resolve };
}
