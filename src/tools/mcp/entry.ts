import { z } from "zod";
import { isObject } from "../../base/json.js";
import { describeIssues } from "../../base/validate.js";
import type { Env } from "../../config/settings.js";

const Scalar = z.union([z.string(), z.number(), z.boolean()], "expected a string").transform(String);
const Strings = z.record(z.string(), Scalar).default({});

const Local = z.object({ command: z.string().min(1), args: z.array(Scalar).default([]), env: Strings });
const OAuth = z.object({
  clientId: z.string().optional(),
  clientSecret: z.string().optional(),
  scope: z.string().optional(),
  callbackPort: z.int().min(1).max(65_535).optional(),
});
const Remote = z.object({ url: z.string().min(1), headers: Strings, oauth: OAuth.optional() });
const Common = z.object({
  type: z.enum(["stdio", "http", "streamable-http", "sse"]).optional(),
  disabled: z.boolean().optional(),
  timeoutMs: z.int().min(1).max(86_400_000).default(600_000),
  url: z.unknown().optional(),
});

export type LocalEntry = { type: "stdio"; timeoutMs: number } & z.infer<typeof Local>;
export type RemoteEntry = { type: "http" | "sse"; timeoutMs: number } & z.infer<typeof Remote>;
export type ServerEntry = LocalEntry | RemoteEntry;

export interface Server {
  name: string;
  /** The file that names it. */
  file: string;
  /** As written, with its variables. */
  entry: ServerEntry;
  /** An editor gave it, with no variables left to replace. */
  literal?: boolean;
}

export function skipped({ name, file }: Pick<Server, "name" | "file">, why: string): string {
  return `Skipped the MCP server ${JSON.stringify(name)} in ${file}: ${why.replace(/\.$/, "")}.`;
}

export function serversIn(entries: Record<string, unknown>, file: string, warnings: string[]): Server[] {
  return Object.keys(entries)
    .sort()
    .flatMap((name) => {
      const entry = entryOf(inOurWords(entries[name]));
      if (entry instanceof z.ZodError) warnings.push(skipped({ name, file }, describeIssues(entry)));
      return entry === undefined || entry instanceof z.ZodError ? [] : [{ name, file, entry }];
    });
}

/** Other clients spell some fields in other ways, and write null for those that they don't use. */
function inOurWords(written: unknown): unknown {
  if (!isObject(written)) return written;
  const given = Object.fromEntries(Object.entries(written).filter(([, value]) => value !== null));
  const { serverUrl, httpUrl, url = serverUrl ?? httpUrl, type, enabled, disabled = enabled === false } = given;
  return { ...given, url, disabled, type: /^streamable_?http$/i.test(String(type)) ? "http" : type };
}

/** A server with an Authorization header of its own takes no sign-in. */
export function signsIn(entry: ServerEntry): entry is RemoteEntry {
  return entry.type !== "stdio" && !Object.keys(entry.headers).some((name) => /^authorization$/i.test(name));
}

/** Undefined for an entry that is turned off. */
function entryOf(written: unknown): ServerEntry | z.ZodError | undefined {
  const common = Common.safeParse(written);
  if (!common.success) return common.error;
  const { disabled, timeoutMs, url, type = url === undefined ? "stdio" : "http" } = common.data;
  if (disabled) return undefined;
  if (type === "stdio") {
    const local = Local.safeParse(written);
    return local.success ? { type, timeoutMs, ...local.data } : local.error;
  }
  const remote = Remote.safeParse(written);
  return remote.success ? { type: type === "sse" ? type : "http", timeoutMs, ...remote.data } : remote.error;
}

const VARIABLE = /\$\{([A-Za-z_]\w*)(?::-([^}]{0,2000}))?\}/g;

/** The names of the variables that an entry reads. */
export function variablesOf(entry: ServerEntry): string[] {
  return [...new Set([...JSON.stringify(entry).matchAll(VARIABLE)].map(([, name = ""]) => name))];
}

/** Throws the reason when a variable is missing or the address is unusable. */
export function expanded(entry: ServerEntry, env: Env): ServerEntry {
  const expand = (text: string): string =>
    text.replace(VARIABLE, (_, name: string, fallback: string | undefined) => {
      const value = env[name] || (fallback ?? env[name]);
      if (value === undefined) throw new Error(`the variable ${name} is not set`);
      return value;
    });
  const each = (values: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, expand(value)]));
  if (entry.type === "stdio") {
    return { ...entry, command: expand(entry.command), args: entry.args.map(expand), env: each(entry.env) };
  }
  const url = expand(entry.url);
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new Error("url is not an http:// or https:// address");
  const { clientId, clientSecret } = entry.oauth ?? {};
  const client = { clientId: clientId && expand(clientId), clientSecret: clientSecret && expand(clientSecret) };
  return { ...entry, url, headers: each(entry.headers), ...(entry.oauth && { oauth: { ...entry.oauth, ...client } }) };
}
