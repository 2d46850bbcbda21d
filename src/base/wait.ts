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
export async function settlesWithin(work: Promise<unknown>, ms: number, signal?: AbortSignal): Promise<boolean> {
  let isSettled = false;
  const settle = (): void => {
    isSettled = true;
  };
  const settling = work.then(settle, settle);
  if (signal?.aborted) return false;
  // Work that is done already needs no timer, which costs more than most hooks do.
  await undefined;
  if (isSettled || signal?.aborted) return isSettled;
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve(isSettled);
    };
    const timer = ms === Infinity ? undefined : setTimeout(end, Math.min(Math.max(0, ms), LONGEST_TIMER_MS));
    signal?.addEventListener("abort", end);
    settling.then(end);
  });
}

/** Resolves after `ms`, or as soon as `signal` fires. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await settlesWithin(deferred().promise, ms, signal);
}

export function aborted(signal: AbortSignal): Promise<void> {
  return pause(Infinity, signal);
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
