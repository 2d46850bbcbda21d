import { useEffect, useRef, useState } from "react";
import { codeOf, messageOf } from "../../src/base/errors.js";
import { pause } from "../../src/base/wait.js";
import type { Client } from "../../src/client/index.js";
import { useStore } from "./store.js";
import { useWorkspace } from "./workspace.js";

export interface Loaded<T> {
  value: T | undefined;
  error: string | undefined;
  missing: boolean;
  reload(): void;
}

const GATHER_MS = 250;

/**
 * Loads what `key` names, and again when `revision` changes or the gateway comes back. A reload keeps the old value on
 * screen, and only one runs at a time, so a busy session neither floods the gateway nor starves the view.
 */
export function useLoad<T>(key: string, load: (client: Client) => Promise<T>, revision?: unknown): Loaded<T> {
  const workspace = useWorkspace();
  const returns = useStore(workspace.returns);
  const [result, setResult] = useState<{ key: string; value?: T; error?: unknown }>();
  const read = (): Promise<T> => load(workspace.client);
  const latest = useRef(read);
  latest.current = read;
  const ask = useRef((): void => {});

  useEffect(() => {
    let [open, busy, wanted] = [true, false, false];
    const run = async (): Promise<void> => {
      wanted = true;
      if (busy) return;
      busy = true;
      while (wanted && open) {
        wanted = false;
        const outcome = await latest.current().then(
          (value) => ({ value }),
          (error: unknown) => ({ error }),
        );
        if (open) setResult((old) => ({ key, ...(old?.key === key && { value: old.value }), ...outcome }));
        if (wanted) await pause(GATHER_MS);
      }
      busy = false;
    };
    ask.current = (): void => void run();
    return () => {
      open = false;
    };
  }, [key]);
  useEffect(() => ask.current(), [key, revision, returns]);

  const { value, error } = result?.key === key ? result : {};
  const missing = codeOf(error) === "not_found";
  return {
    // What was loaded is still worth reading while the gateway is away.
    value: error === undefined || codeOf(error) === "unavailable" ? value : undefined,
    error: error === undefined ? undefined : messageOf(error),
    missing,
    reload: () => ask.current(),
  };
}

/** A number that grows while the tab is in view, for what changes with no entry in a log. */
export function useTick(ms: number): number {
  const [tick, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setTick((count) => count + 1), ms);
    return () => clearInterval(timer);
  }, [ms]);
  return tick;
}
