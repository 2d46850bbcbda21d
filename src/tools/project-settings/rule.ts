import { isAbsolute, relative } from "node:path";
import ignore, { type Ignore } from "ignore";

/** One entry of `permissions`, such as `Bash(npm test:*)` or `Read(./.env)`. */
export interface Rule {
  text: string;
  tool: string;
  /** What is in the brackets. Undefined covers every call. */
  specifier: string | undefined;
  /** Where its settings file belongs, and so where its paths start. */
  directory: string;
}

const PATH_TOOLS = ["Read", "Grep", "Glob", "LS", "Edit", "MultiEdit", "Write", "NotebookEdit", "NotebookRead"];
const NAMED_TOOLS = ["Bash", "Skill", "Task", "Agent"];
/** Those that take no specifier, and those that Perdure lacks, whose rules have no call to apply to. */
const OTHER_TOOLS = [
  "TodoWrite",
  "TodoRead",
  "AskUserQuestion",
  "ExitPlanMode",
  "WebSearch",
  "BashOutput",
  "KillShell",
];

function isUsable(tool: string, specifier: string | undefined): boolean {
  if (PATH_TOOLS.includes(tool)) return !specifier?.startsWith("!");
  if (tool === "WebFetch") return specifier === undefined || /^domain:\s*[^\s/]+$/.test(specifier);
  if (NAMED_TOOLS.includes(tool)) return true;
  return specifier === undefined && (OTHER_TOOLS.includes(tool) || tool.startsWith("mcp__") || tool === "*");
}

/** Undefined for a rule that is malformed, or that names no known tool. */
export function parseRule(given: string, directory: string): Rule | undefined {
  const text = given.trim();
  const [, tool = "", inside] = /^([\w.*-]+)\s*(?:\((.*)\))?$/s.exec(text) ?? [];
  const specifier = inside?.trim().replace(/^\*$/, "") || undefined;
  return isUsable(tool, specifier) ? { text, tool, specifier, directory } : undefined;
}

/** `*` stands for any text. It takes no regular expression, since a rule that denies needs no trust and must not hang. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const [first = "", ...pieces] = pattern.split("*");
  const last = pieces.pop();
  if (last === undefined) return text === first;
  let at = text.startsWith(first) ? first.length : -1;
  for (const piece of pieces) {
    const found = at < 0 ? -1 : text.indexOf(piece, at);
    at = found < 0 ? -1 : found + piece.length;
  }
  return at >= 0 && text.length - last.length >= at && text.endsWith(last);
}

/** `ls:*` and `ls *` both cover `ls` and `ls -l`, and not `lsof`. */
export function matchesCommand(specifier: string, command: string): boolean {
  const pattern = specifier.replace(/:\*$/, " *").replace(/\s+/g, " ");
  return (
    matchesWildcard(pattern, command) || (pattern.endsWith(" *") && matchesWildcard(pattern.slice(0, -2), command))
  );
}

export function matchesDomain(specifier: string, url: string): boolean {
  const domain = specifier.slice("domain:".length).trim().toLowerCase();
  return URL.canParse(url) && matchesWildcard(domain, new URL(url).hostname.replace(/\.$/, ""));
}

const compiled = new WeakMap<Rule, Ignore>();

/**
 * Patterns are those of a .gitignore. They start at the file system's root after `//`, and at `home` after `~/`.
 * A rule that `restricts` is read widely: in any case of letters, and `./name` at any depth.
 */
export function matchesPath(rule: Rule, path: string, home: string, restricts: boolean): boolean {
  const { specifier = "**", directory } = rule;
  const base = specifier.startsWith("//") || !rule.specifier ? "/" : specifier.startsWith("~/") ? home : directory;
  const pattern = specifier.replace(/^[/~]\//, "/").replace(/^\.\//, restricts ? "" : "/");
  const patterns = compiled.get(rule) ?? ignore({ ignorecase: restricts, allowRelativePaths: true }).add(pattern);
  compiled.set(rule, patterns);
  const name = relative(base, path);
  const isInside = name !== "" && name !== ".." && !name.startsWith("../") && !isAbsolute(name);
  return isInside && patterns.ignores(name);
}
