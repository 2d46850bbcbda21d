import { join, relative, resolve } from "node:path";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import type { Workspace } from "../../workspace/workspace.js";
import { partsOf } from "../command-parts.js";
import type { ClaudeCall } from "./claude-call.js";
import { wordsOf } from "./command-words.js";
import { matchesCommand, matchesDomain, matchesPath, matchesWildcard, type Rule } from "./rule.js";

const WRITING = ["Edit", "MultiEdit", "Write"];

/** Where a session's files are, for rules that name paths. */
export interface Place {
  workspace: Workspace;
  /** The directory that the workspace is, or that a fork was copied from. */
  origin: string;
  home: string;
}

function asInOrigin({ workspace: { root, visibleRoot }, origin }: Place, path: string): string {
  const base = [root, visibleRoot].find((each) => isWithin(each, path));
  return base === undefined ? path : join(origin, relative(base, path));
}

/** A path as it is written, and where its symlinks lead. */
async function formsOf(place: Place, given: string, from = place.workspace.visibleRoot): Promise<string[]> {
  const written = resolve(
    from,
    given.replace(/^(~|\$HOME)(?=\/)/, () => place.home),
  );
  const real = await place.workspace.resolve(written, "read").catch(() => written);
  return [...new Set([written, real].map((path) => asInOrigin(place, path)))];
}

function namesTool({ tool }: Rule, { names }: ClaudeCall): boolean {
  const isServer = /^mcp__(?!.*__)/.test(tool);
  return names.some((name) => matchesWildcard(tool, name) || (isServer && name.startsWith(`${tool}__`)));
}

function matchesOther(rule: Rule, call: ClaudeCall): boolean {
  const { specifier } = rule;
  if (!namesTool(rule, call)) return false;
  if (specifier === undefined) return true;
  if (call.url !== undefined) return matchesDomain(specifier, call.url);
  return call.subject !== undefined && matchesCommand(specifier, call.subject);
}

/** The paths that a call is seen to read and to write. */
async function pathsOf(place: Place, { file, command }: ClaudeCall): Promise<Record<"reads" | "writes", string[]>> {
  if (file) {
    const forms = await formsOf(place, file.path);
    // An edit's errors and a write's preview quote the file, so what may not be read may not be changed.
    return { reads: forms, writes: file.access === "write" ? forms : [] };
  }
  const { reads, writes } = wordsOf(command ?? "");
  const all = async (paths: string[]): Promise<string[]> =>
    (await Promise.all(paths.map((path) => formsOf(place, path, place.workspace.directory)))).flat();
  return { reads: await all(reads), writes: await all(writes) };
}

/** The first rule that covers any part of the call. */
export async function restrictedBy(rules: readonly Rule[], call: ClaudeCall, place: Place): Promise<Rule | undefined> {
  if (rules.length === 0) return undefined;
  const { reads, writes } = await pathsOf(place, call);
  const commands = call.command === undefined ? [] : [call.command.trim(), ...wordsOf(call.command).commands];
  return rules.find((rule) => {
    const { tool, specifier } = rule;
    if (specifier === undefined) return namesTool(rule, call) || (tool === "Edit" && call.file?.access === "write");
    if (tool === "Bash") return commands.some((command) => matchesCommand(specifier, command));
    const isOnFile = tool === "Read" || (call.file !== undefined && namesTool(rule, call));
    const paths = WRITING.includes(tool) ? writes : isOnFile ? reads : [];
    return paths.some((path) => matchesPath(rule, path, place.home, true)) || matchesOther(rule, call);
  });
}

/** Whether a search must pass over this file, given by its path on the host. */
export function isUnreadable(deny: readonly Rule[], real: string, place: Place): boolean {
  const path = asInOrigin(place, real);
  return deny.some((rule) => rule.tool === "Read" && matchesPath(rule, path, place.home, true));
}

/** Whether the rules cover all of the call. A command must be plain words, so that nothing else can hide in it. */
export async function allowedBy(rules: readonly Rule[], call: ClaudeCall, place: Place): Promise<boolean> {
  const { command, file } = call;
  const own = rules.filter((rule) => namesTool(rule, call) || (rule.tool === "Edit" && file?.access === "write"));
  if (own.length === 0) return false;
  if (own.some(({ specifier }) => specifier === undefined)) return true;
  if (file) {
    const forms = await formsOf(place, file.path);
    return forms.every((path) => own.some((rule) => matchesPath(rule, path, place.home, false)));
  }
  if (command === undefined) return own.some((rule) => matchesOther(rule, call));
  if (own.some(({ specifier }) => specifier === command.trim())) return true;
  const isAllowed = (text: string): boolean => own.some(({ specifier = "" }) => matchesCommand(specifier, text));
  return partsOf(command)?.every(({ text, words }) => words[0] === "cd" || isAllowed(text)) ?? false;
}
