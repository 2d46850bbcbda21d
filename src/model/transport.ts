export type Fetch = typeof fetch;

const listeners = new WeakMap<AbortSignal, () => void>();

/** Calls `listener` whenever bytes arrive for the request that has this signal. */
export function onBytes(signal: AbortSignal, listener: () => void): void {
  listeners.set(signal, listener);
}

/** Provider packages drop pings and comments, which are all that a thinking model sends. This `fetch` sees them. */
export function watchingBytes(send: Fetch): Fetch {
  return async (url, init) => {
    const response = await send(url, init);
    const listener = init?.signal && listeners.get(init.signal);
    if (!listener || !response.body) return response;
    listener();
    const watch = new TransformStream<Uint8Array, Uint8Array>({
      transform(bytes, next): void {
        listener();
        next.enqueue(bytes);
      },
    });
    return new Response(response.body.pipeThrough(watch), response);
  };
}
