import { realpath } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { TrustRecords } from "../../api/local-admin.js";
import { PerdureError } from "../../base/errors.js";
import { isObject } from "../../base/json.js";
import { oneLine } from "../../base/text.js";
import { readConfigFile } from "../../config/config-file.js";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import { isMissing, reasonOf } from "../files/disk.js";
import { digest } from "../text.js";
import { SETTINGS_FILES } from "./files.js";
import { parseRule, type Rule } from "./rule.js";

const TRUST = "settings-trust";
const LISTS = ["deny", "ask", "allow"] as const;
const EVENTS = ["PreToolUse", "PostToolUse", "Stop"] as const;
const DEFAULT_TIMEOUT_S = 600;
const LONGEST_TIMEOUT_S = 86_400;

export type HookEvent = (typeof EVENTS)[number];

export interface Hook {
  event: HookEvent;
  /** Tools' names between bars, or a regular expression. Empty for every tool. */
  matcher: string;
  /** Its `if`, which narrows the matcher. */
  only: Rule | undefined;
  command: string;
  timeoutMs: number;
  directory: string;
}

/** What the settings files of one directory say. */
export interface DirectorySettings extends Record<(typeof LISTS)[number], Rule[]> {
  directory: string;
  hooks: Hook[];
  /** For each file, what it sets that has no effect here. */
  ignored: string[];
  /** Files that could not be read. */
  warnings: string[];
}

const Group = z.object({ matcher: z.string().nullish(), hooks: z.array(z.unknown()) });
const CommandHook = z.object({
  type: z.literal("command"),
  command: z.string().trim().min(1),
  timeout: z.coerce.number().positive().nullish(),
  if: z.string().optional(),
  // Each of these changes what runs or when, so a hook that has one can't be run as a plain command.
  async: z.literal(false).optional(),
  args: z.never().optional(),
  shell: z.literal("bash").optional(),
});

type Ignore = (what: string) => void;

function entriesOf(value: unknown, name: string, ignore: Ignore): [string, unknown][] {
  if (isObject(value)) return Object.entries(value).filter(([, each]) => each !== null);
  ignore(`${name} (not an object)`);
  return [];
}

function addPermissions(value: unknown, into: DirectorySettings, ignore: Ignore): void {
  for (const [key, given] of entriesOf(value, "permissions", ignore)) {
    const list = LISTS.find((name) => name === key);
    if (!list) ignore(`permissions.${key}`);
    else
      for (const text of [given].flat()) {
        const rule = typeof text === "string" ? parseRule(text, into.directory) : undefined;
        if (rule) into[list].push(rule);
        else ignore(`the ${list} rule ${oneLine(JSON.stringify(text), 80)}`);
      }
  }
}

function isPattern(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}

function hooksOf(event: HookEvent, given: unknown, directory: string, ignore: Ignore): Hook[] {
  const group = Group.safeParse(given).data;
  const matcher = group?.matcher?.trim().replace(/^\*$/, "") ?? "";
  if (!group || !isPattern(matcher)) {
    ignore(group ? `the ${event} matcher ${JSON.stringify(matcher)}` : `a ${event} entry with no list of hooks`);
    return [];
  }
  return group.hooks.flatMap((each) => {
    const { data, error } = CommandHook.safeParse(each);
    const only = data?.if === undefined ? undefined : parseRule(data.if, directory);
    if (!data || (data.if !== undefined && !only)) {
      ignore(`a ${event} hook, for its "${String(error ? (error.issues[0]?.path[0] ?? "type") : "if")}"`);
      return [];
    }
    const timeoutMs = Math.min(data.timeout ?? DEFAULT_TIMEOUT_S, LONGEST_TIMEOUT_S) * 1000;
    return [{ event, matcher, only, command: data.command, timeoutMs, directory }];
  });
}

function addHooks(value: unknown, into: DirectorySettings, ignore: Ignore): void {
  for (const [key, groups] of entriesOf(value, "hooks", ignore)) {
    const event = EVENTS.find((name) => name === key);
    if (!event) ignore(`hooks.${key}`);
    else into.hooks.push(...[groups].flat().flatMap((group) => hooksOf(event, group, into.directory, ignore)));
  }
}

async function contentOf(file: string, directory: string, warnings: string[]): Promise<Record<string, unknown>> {
  try {
    const real = await realpath(file);
    if (!isWithin(await realpath(directory), real)) throw new Error("it leads outside the project");
    return readConfigFile(real);
  } catch (error) {
    const cause = error instanceof PerdureError ? error.message : `Skipped ${file}: ${reasonOf(error)}.`;
    if (!isMissing(error)) warnings.push(`${cause} None of its rules hold, not even those that deny.`);
    return {};
  }
}

/** Runs nothing. A part that can't be used is listed, and the rest holds. */
export async function readSettings(directory: string): Promise<DirectorySettings> {
  const read: DirectorySettings = { directory, deny: [], ask: [], allow: [], hooks: [], ignored: [], warnings: [] };
  let hooksAreOff = false;
  for (const file of SETTINGS_FILES.map((name) => join(directory, name))) {
    const ignored = new Set<string>();
    const ignore: Ignore = (what) => void ignored.add(what);
    for (const [key, value] of entriesOf(await contentOf(file, directory, read.warnings), file, ignore)) {
      if (key === "permissions") addPermissions(value, read, ignore);
      else if (key === "hooks") addHooks(value, read, ignore);
      else if (key === "disableAllHooks" && typeof value === "boolean") hooksAreOff = value;
      else if (key !== "$schema") ignore(key);
    }
    if (ignored.size > 0) read.ignored.push(`Perdure ignores these in ${file}: ${[...ignored].join(", ")}.`);
  }
  return hooksAreOff ? { ...read, hooks: [] } : read;
}

export function needsTrust({ allow, hooks }: DirectorySettings): boolean {
  return allow.length > 0 || hooks.length > 0;
}

function fingerprintOf({ allow, hooks }: DirectorySettings): string {
  return digest([
    allow.map(({ text }) => text),
    hooks.map((hook) => [hook.event, hook.matcher, hook.only?.text, hook.command]),
  ]);
}

export async function isTrusted(settings: DirectorySettings, records: TrustRecords): Promise<boolean> {
  return (await records.get(TRUST, await realpath(settings.directory)))?.value === fingerprintOf(settings);
}

/** Trusts the allow rules and hooks that the person was shown, or takes that back. */
export async function setTrust(settings: DirectorySettings, records: TrustRecords, trusted: boolean): Promise<void> {
  const key = await realpath(settings.directory);
  await (trusted ? records.put(TRUST, key, fingerprintOf(settings)) : records.remove(TRUST, key));
}
