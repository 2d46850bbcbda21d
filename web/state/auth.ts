import type { Identity } from "../../src/api/views.js";
import { codeOf, messageOf } from "../../src/base/errors.js";
import { type Client, createClient } from "../../src/client/index.js";
import { Memory } from "./memory.js";
import { BASE_PATH, VISITOR } from "./mount.js";
import { retrying } from "./retry.js";
import { PREFIX, setTabOwner, store, stored, tabOwner } from "./storage.js";
import { Store } from "./store.js";

function isToken(text: string | null): text is string {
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

export interface Account extends Identity {
  token: string;
  client: Client;
}

export type Auth =
  | { state: "checking" }
  | { state: "in"; account: Account }
  /** `offered` is another owner's account, which the browser holds and the person has not asked for. */
  | { state: "out"; problem?: string; offered?: Account };

export const auth = new Store<Auth>({ state: "checking" });

const REFUSED = VISITOR ? "Your sign-in has ended." : "That token is unknown or was revoked.";
const otherTabs = new BroadcastChannel(`${PREFIX}sign-out`);

function clientFor(token: string): Client {
  const watching = async (url: string, init: RequestInit): Promise<Response> => {
    const headers = new Headers(init.headers);
    // The visitor's name stands in for a token, and is never sent.
    if (token === VISITOR) headers.delete("authorization");
    const response = await fetch(url, { ...init, headers });
    if (response.status !== 401) return response;
    if (stored("token") === token) store("token", null);
    const now = auth.get();
    if (now.state === "in" && now.account.token === token) auth.set({ state: "out", problem: REFUSED });
    return response;
  };
  return createClient({ url: location.origin + BASE_PATH, token, fetch: watching, reconnectMs: Infinity });
}

/** Undefined when the gateway refuses the token. */
async function accountOf(given: string | null): Promise<Account | undefined> {
  if (!isToken(given)) return undefined;
  const token = given.trim();
  const client = clientFor(token);
  try {
    const identity = await retrying(() => client.me());
    if (token === stored("token") || token === VISITOR) new Memory(identity.owner).adoptUnowned();
    return { ...identity, token, client };
  } catch (error) {
    if (codeOf(error) === "unauthorized") return undefined;
    throw error;
  }
}

export function enter(account: Account): void {
  if (account.token !== VISITOR) store("token", account.token);
  setTabOwner(account.owner);
  auth.set({ state: "in", account });
}

function showFailure(error: unknown): void {
  auth.set({ state: "out", problem: messageOf(error) });
}

export function signIn(token: string): void {
  accountOf(token).then(
    (account) => (account ? enter(account) : auth.set({ state: "out", problem: REFUSED })),
    showFailure,
  );
}

/** A stale link signs nobody out, and a tab never passes to another owner unasked. */
async function resume(): Promise<void> {
  const [given, kept] = [takeFromAddress(), stored("token")];
  const linked = await accountOf(given);
  if (linked) return enter(linked);
  const account = (await accountOf(kept)) ?? (await accountOf(VISITOR ?? null));
  const problem = given !== null || (isToken(kept) && !account) ? REFUSED : undefined;
  if (!account) return auth.set({ state: "out", problem });
  const expected = tabOwner() || (given === null ? account.owner : undefined);
  if (account.owner === expected || account.token === VISITOR) enter(account);
  else auth.set({ state: "out", problem, offered: account });
}

function leave(): void {
  setTabOwner("");
  location.assign(`${BASE_PATH}/workspace`);
}

/** Ends every tab's sign-in, and removes this owner's drafts and unsent messages. */
export async function signOut(memory: Memory): Promise<void> {
  store("token", null);
  otherTabs.postMessage(null);
  await memory.clear();
  leave();
}

otherTabs.onmessage = leave;
resume().catch(showFailure);
