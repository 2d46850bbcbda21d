import type { Settings } from "../../../config/settings.js";
import type { SandboxPlan } from "../sandbox.js";

const REFUSAL = "The sandbox refused a connection to ";
export const LOOPBACK: readonly string[] = ["localhost", "127.0.0.1", "[::1]"];

export interface Target {
  /** As `URL` writes it: in lower case, and an IPv6 address in brackets. */
  host: string;
  port: number;
}

/** What this owner's commands may reach. */
export function networkOf({ settings, trusted }: Pick<SandboxPlan, "settings" | "trusted">): Settings["network"] {
  return (trusted || settings.ownerNetwork) && settings.network;
}

export function isListed(patterns: readonly string[], { host, port }: Target): boolean {
  return patterns.some((pattern) =>
    [host, `${host}:${port}`].some((name) =>
      pattern.startsWith("*.") ? name.endsWith(pattern.slice(1)) : name === pattern,
    ),
  );
}

export function refusalOf({ host, port }: Target, reason: string): string {
  return `${REFUSAL}${host.slice(0, 253)}:${port}: ${reason}.`;
}

export function isRefusal(note: string): boolean {
  return note.startsWith(REFUSAL);
}

/** Loopback is the sandbox's own, unless the list names the host's. */
export function proxyVariables(patterns: readonly string[], port: number): Record<string, string> {
  const listsLoopback = patterns.some((pattern) => LOOPBACK.includes(pattern.replace(/:\d+$/, "")));
  const proxy = `http://127.0.0.1:${port}`;
  const variables = {
    HTTP_PROXY: proxy,
    HTTPS_PROXY: proxy,
    ALL_PROXY: proxy,
    NO_PROXY: listsLoopback ? "" : "localhost,127.0.0.1,::1",
  };
  const lower = Object.entries(variables).map(([name, value]) => [name.toLowerCase(), value]);
  return { ...variables, ...Object.fromEntries(lower), NODE_USE_ENV_PROXY: "1" };
}
