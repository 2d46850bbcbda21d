import { dirname } from "node:path";
import {
  type AuthProvider,
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { PerdureError } from "../../base/errors.js";
import { Lock } from "../../base/lock.js";
import { readSignIn, type SignIn, secretsOf, signInPath } from "../../config/mcp-sign-ins.js";
import { makeFolder, writeDurably } from "../../workspace/snapshots/durable.js";
import type { RemoteEntry } from "./entry.js";

const REQUEST_MS = 30_000;

interface Needs {
  home: string;
  fetch: typeof fetch;
}

/** Where a person is sent to sign in, and how the answer comes back. */
export interface Browser {
  redirectUrl: string;
  state: string;
  /** Resolves with the query of the redirect. */
  visit(url: URL): Promise<URLSearchParams>;
}

/** What the SDK learns during one sign-in or refresh. Nothing is stored unless it ends with tokens. */
interface Draft extends Partial<SignIn> {
  redirectUrl: string;
  verifier?: string;
  visit?: URL;
}

function providerOf(draft: Draft, state?: string): OAuthClientProvider {
  const note = (change: object): void => void Object.assign(draft, change);
  return {
    redirectUrl: draft.redirectUrl,
    clientMetadata: {
      client_name: "Perdure",
      redirect_uris: [draft.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    sdkLogger: {},
    state: () => state ?? "",
    clientInformation: () => draft.client,
    saveClientInformation: (client) => note({ client }),
    tokens: () => draft.tokens,
    saveTokens: (tokens) => note({ tokens }),
    discoveryState: () => draft.discovery as OAuthDiscoveryState | undefined,
    saveDiscoveryState: (discovery) => note({ discovery }),
    codeVerifier: () => draft.verifier ?? "",
    saveCodeVerifier: (verifier) => note({ verifier }),
    redirectToAuthorization: (visit) => note({ visit }),
  };
}

function bounded(send: typeof fetch): typeof fetch {
  return (url, init) => send(url, { ...init, signal: AbortSignal.timeout(REQUEST_MS) });
}

async function save(path: string, { at, redirectUrl, client, tokens, discovery }: Draft): Promise<void> {
  await makeFolder(dirname(path));
  await writeDurably(path, JSON.stringify({ at, redirectUrl, client, tokens, discovery }));
}

/** A server that wants a sign-in says where and for what, when it refuses a request that has no token. */
async function challengeOf({ url, type, headers }: RemoteEntry, send: typeof fetch): Promise<Response> {
  const response = await send(url, {
    headers: { ...headers, accept: "application/json, text/event-stream", "content-type": "application/json" },
    ...(type === "http" && { method: "POST", body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }) }),
  });
  await response.body?.cancel();
  return response;
}

export async function signIn(entry: RemoteEntry, browser: Browser, { home, fetch }: Needs): Promise<void> {
  const { clientId, clientSecret, scope: wanted } = entry.oauth ?? {};
  const fetchFn = bounded(fetch);
  const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(await challengeOf(entry, fetchFn));
  const client = clientId ? { client_id: clientId, client_secret: clientSecret } : undefined;
  const draft: Draft = { redirectUrl: browser.redirectUrl, client };
  const provider = providerOf(draft, browser.state);
  const options = { serverUrl: entry.url, resourceMetadataUrl, scope: wanted ?? scope, fetchFn };
  await auth(provider, options);
  if (!draft.visit || !/^https?:$/.test(draft.visit.protocol))
    throw new PerdureError("failed", "its sign-in page has no http:// or https:// address");
  const answer = await browser.visit(draft.visit);
  const authorizationCode = answer.get("code");
  if (!authorizationCode)
    throw new PerdureError("forbidden", answer.get("error_description") ?? answer.get("error") ?? "no code came back");
  await auth(provider, { ...options, authorizationCode, iss: answer.get("iss") ?? undefined });
  await save(signInPath(home, entry.url), { ...draft, at: Date.now() });
}

/** A refresh token may work only once, and every session shares it. */
const refreshing = new Lock();

/** Sends the stored token and refreshes it. It never starts a sign-in, which needs a person. */
export function storedAuth(url: string, needs: Needs & { hide(secrets: readonly string[]): void }): AuthProvider {
  const path = signInPath(needs.home, url);
  let sent: string | undefined;
  const isRenewed = (since: string | undefined): boolean => readSignIn(path)?.tokens.access_token !== since;
  const refresh = async (refused: string | undefined): Promise<void> => {
    if (isRenewed(refused)) return;
    const stored = readSignIn(path);
    if (!stored?.tokens.refresh_token) throw new UnauthorizedError();
    const draft: Draft = { ...stored };
    const outcome = await auth(providerOf(draft), { serverUrl: url, fetchFn: bounded(needs.fetch) }).catch(() => {});
    // Another process may have refreshed it first, or the person may have signed out.
    if (readSignIn(path)?.at === stored.at && outcome === "AUTHORIZED") await save(path, draft);
    else if (!isRenewed(refused)) throw new UnauthorizedError();
  };
  return {
    async token(): Promise<string | undefined> {
      const stored = readSignIn(path);
      needs.hide(secretsOf(stored));
      sent = stored?.tokens.access_token;
      return sent;
    },
    onUnauthorized(): Promise<void> {
      const refused = sent;
      return refreshing.run(() => refresh(refused));
    },
  };
}
