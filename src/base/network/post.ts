import type { Dispatcher } from "undici";

export interface Posting {
  /** With their names in lower case. */
  headers: Record<string, string>;
  body: string;
  signal: AbortSignal | undefined;
}

export interface ResponseHead {
  status: number;
  statusText: string;
  headers: Record<string, string>;
}

/** Gets the head of the answer, and gives what takes its body. Either may throw, which ends the request. */
export type Receiver = (head: ResponseHead) => (bytes: Uint8Array) => void;

/** Resolves when the answer has come whole. */
export type Post = (url: URL, posting: Posting, receive: Receiver) => Promise<void>;

function headersIn(raw: readonly Buffer[]): Record<string, string> {
  const headers: Record<string, string> = Object.create(null);
  for (let at = 0; at < raw.length; at += 2) headers[String(raw[at]).toLowerCase()] ??= String(raw[at + 1]);
  return headers;
}

function needsFetch(status: number, headers: Record<string, string>): boolean {
  const isRedirect = status >= 300 && status < 400 && "location" in headers;
  return isRedirect || (headers["content-encoding"] ?? "identity") !== "identity";
}

/** False, with nothing received, when the answer is a redirect or is compressed. */
function dispatched(
  sender: Pick<Dispatcher, "dispatch">,
  { origin, pathname, search }: URL,
  { headers, body, signal }: Posting,
  receive: Receiver,
): Promise<boolean> {
  let abort: ((reason?: Error) => void) | undefined;
  let take: ((bytes: Uint8Array) => void) | undefined;
  const onAbort = (): void => abort?.(signal?.reason);
  signal?.addEventListener("abort", onAbort);
  return new Promise<boolean>((resolve, reject) => {
    const request = { origin, path: pathname + search, body, headers: { ...headers, "accept-encoding": "identity" } };
    // The undici inside Node 20 knows only these names for a handler's methods.
    const handler: Dispatcher.DispatchHandler = {
      onConnect(given): void {
        abort = given;
        if (signal?.aborted) onAbort();
      },
      onHeaders(status, raw, _resume, statusText): boolean {
        if (status < 200) return true;
        const headers = headersIn(raw);
        if (needsFetch(status, headers)) {
          resolve(false);
          abort?.();
        } else take = receive({ status, statusText, headers });
        return true;
      },
      onData(bytes): boolean {
        take?.(bytes);
        return true;
      },
      onComplete: () => resolve(true),
      onError: reject,
    };
    sender.dispatch({ ...request, method: "POST" }, handler);
  }).finally(() => signal?.removeEventListener("abort", onAbort));
}

/**
 * Posts straight through a dispatcher, at a fraction of what `fetch` and its streams cost. An address that redirects, or
 * compresses unasked, is left to `fetch` from then on.
 */
export function poster(open: () => Promise<Pick<Dispatcher, "dispatch">>, send: typeof fetch): Post {
  const throughFetch = new Set<string>();
  return async (url, posting, receive) => {
    if (!throughFetch.has(url.href) && (await dispatched(await open(), url, posting, receive))) return;
    throughFetch.add(url.href);
    const { status, statusText, headers, body } = await send(url, { ...posting, method: "POST" });
    const take = receive({ status, statusText, headers: Object.fromEntries(headers) });
    for await (const bytes of body ?? []) take(bytes);
  };
}
