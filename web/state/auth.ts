import { BASE_PATH, VISITOR } from "./mount.js";
import { store, stored, storedKeys } from "./storage.js";
import { Store } from "./store.js";

export function isToken(text: string | null): text is string {
  return text !== null && /^[\x20-\x7e]+$/.test(text.trim());
}

/** Takes the token out of the address, and so out of the history and of any link that is copied. */
function takeFromAddress(): string | null {
  const parts = location.search.slice(1).split("&");
  const given = parts.find((part) => part.startsWith("token="));
  if (given === undefined) return null;
  const rest = parts.filter((part) => !part.startsWith("token=")).join("&");
  history.replaceState(null, "", location.pathname + (rest && `?${rest}`));
  // A token that was pasted in may hold a plus sign, which is no space.
  return new URLSearchParams(given.replaceAll("+", "%2B")).get("token");
}

function usable(...tokens: (string | null)[]): string[] {
  const found = tokens.filter(isToken).map((token) => token.trim());
  if (found[0] !== undefined && !isToken(stored("token"))) store("token", found[0]);
  // The visitor's name stands in for a token, and is never sent.
  return VISITOR ? [...found, VISITOR] : found;
}

/** The first token is in use. A stale link falls back to the stored one, so it signs nobody out. */
export const auth = new Store({ tokens: usable(takeFromAddress(), stored("token")), refused: false });

export function signIn(token: string): void {
  auth.set({ tokens: usable(token), refused: !isToken(token) });
}

/** The next person gets none of this one's drafts or unsent messages. */
export function signOut(): void {
  for (const key of storedKeys("")) if (key !== "theme") store(key, null);
  location.assign(`${BASE_PATH}/workspace`);
}

/** A `fetch` that keeps the token once the gateway has taken it, and drops it when the gateway refuses it. */
export function watchingToken(token: string): (url: string, init: RequestInit) => Promise<Response> {
  let kept = false;
  return async (url, init) => {
    const headers = new Headers(init.headers);
    if (token === VISITOR) headers.delete("authorization");
    const response = await fetch(url, { ...init, headers });
    const { tokens } = auth.get();
    if (tokens[0] !== token) return response;
    if (response.status === 401) {
      if (stored("token") === token) store("token", null);
      auth.set({ tokens: tokens.filter((other) => other !== token), refused: true });
    } else if (response.ok && !kept && token !== VISITOR) {
      kept = true;
      store("token", token);
    }
    return response;
  };
}
