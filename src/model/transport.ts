import type { Outgoing } from "../base/network/outgoing.js";
import type { Post } from "../base/network/post.js";

export type Fetch = typeof fetch;
export type Transport = Pick<Outgoing, "fetch" | "post">;

const listeners = new WeakMap<AbortSignal, () => void>();

/**
 * Calls `listener` whenever bytes arrive for the request that has this signal. Returns what forgets it: left to the
 * weak map, it would keep the whole request until a full garbage collection.
 */
export function onBytes(signal: AbortSignal, listener: () => void): () => void {
  listeners.set(signal, listener);
  return () => listeners.delete(signal);
}

function watchedFetch(send: Fetch): Fetch {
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

function watchedPost(post: Post): Post {
  return (url, posting, receive) =>
    post(url, posting, (head) => {
      const listener = posting.signal && listeners.get(posting.signal);
      const take = receive(head);
      listener?.();
      return (bytes) => {
        listener?.();
        take(bytes);
      };
    });
}

/** Pings and comments become no part of a reply, and are all that a thinking model sends. This transport sees them. */
export function watchingBytes({ fetch, post }: Transport): Transport {
  return { fetch: watchedFetch(fetch), post: watchedPost(post) };
}
