/**
 * Aborts `controller` with the reason of the first of `signals` to fire, and stops listening once it has aborted.
 * Node 20 loses track of a listener's `signal` option, and `AbortSignal.any` keeps a little of every request for ever.
 */
export function abortWith(controller: AbortController, ...signals: AbortSignal[]): AbortSignal {
  for (const signal of signals) {
    const abort = (): void => controller.abort(signal.reason);
    if (signal.aborted) abort();
    if (controller.signal.aborted) break;
    signal.addEventListener("abort", abort);
    controller.signal.addEventListener("abort", () => signal.removeEventListener("abort", abort));
  }
  return controller.signal;
}
