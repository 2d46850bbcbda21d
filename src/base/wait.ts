// The client uses this file in browsers, so it imports nothing from Node.

/** `setTimeout` fires at once when it is given more than this. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
}

export function deferred<T = void>(): Deferred<T> {
  let resolve: (value: T) => void = () => {};
  const promise = new Promise<T>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

/** How long to wait before the next try: `firstMs` after one failure, doubling up to `longestMs`. */
export function backoff(failures: number, longestMs: number, firstMs = 500): number {
  return Math.min(firstMs * 2 ** (failures - 1), longestMs);
}

/** Whether `work` settled before `ms` passed and before `signal` fired. Leaves no timer or listener behind. */
export function settlesWithin(work: Promise<unknown>, ms: number, signal?: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const end = (settled: boolean): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
      resolve(settled);
    };
    const giveUp = (): void => end(false);
    const timer = ms === Infinity ? undefined : setTimeout(giveUp, Math.min(Math.max(0, ms), LONGEST_TIMER_MS));
    signal?.addEventListener("abort", giveUp);
    if (signal?.aborted) giveUp();
    const settle = (): void => end(true);
    work.then(settle, settle);
  });
}

/** Resolves after `ms`, or as soon as `signal` fires. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await settlesWithin(deferred().promise, ms, signal);
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener("abort", () => resolve(), { once: true });
  });
}

/**
 * Runs `work` with a signal of its own, which fires when `parent` does, on `stop`, and when the work ends.
 * Unlike `AbortSignal.any` on Node 20, it leaves nothing behind on a parent that lives for months.
 */
export async function scoped<T>(
  parent: AbortSignal,
  work: (signal: AbortSignal, stop: () => void) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const stop = (): void => controller.abort();
  if (parent.aborted) stop();
  parent.addEventListener("abort", stop);
  try {
    return await work(controller.signal, stop);
  } finally {
    parent.removeEventListener("abort", stop);
    stop();
  }
}

/** A shorter wait needs no explanation. */
export const NOTICE_AFTER_MS = 2000;

/** For a loop that waits: call the result on each round with what it waits for. A long wait says so, once. */
export function waitNotice(say: (message: string) => void): (what: string) => void {
  const began = performance.now();
  let said: string | undefined;
  return (what) => {
    if (what === said || performance.now() - began < NOTICE_AFTER_MS) return;
    said = what;
    say(`Waiting for ${what}.`);
  };
}

/** Calls `say` if `work` takes long. */
export async function noticeIfSlow<T>(work: Promise<T>, say: () => void): Promise<T> {
  if (!(await settlesWithin(work, NOTICE_AFTER_MS))) say();
  return work;
}
