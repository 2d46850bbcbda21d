import { builtinNamed } from "./builtin.js";
import { type Part, partsOf } from "./command-parts.js";

/**
 * The commands whose approval extends to other arguments. Wrappers, interpreters and whatever deletes or publishes
 * are absent on purpose: their arguments decide what they do.
 */
const FAMILIES: readonly RegExp[] = [
  /^(?:cat|cd|cut|diff|du|echo|grep|head|ls|mkdir|pwd|sleep|stat|tail|touch|tr|true|wc|which)(?= |$)/,
  /^git (?:add|blame|commit|diff|log|ls-files|rev-parse|show|status)(?= |$)/,
  /^(?:npm|pnpm|yarn|bun) (?:test|run \w[\w:.-]*)(?= |$)/,
  /^(?:cargo (?:build|check|clippy|fmt|test)|go (?:build|test|vet))(?= |$)/,
  /^(?:npx )?(?:eslint|jest|tsc|vitest)(?= |$)/,
  /^(?:python3? -m )?(?:mypy|pytest)(?= |$)/,
];

/** Options with which one of those runs another program, or writes or clears a place of the caller's choice. */
const REDIRECTING =
  /^(?:--?(?:exec|toolexec|vettool|ldflags|config|userconfig|script-sh|shell|node-opt|prefix|ext-diff|out|basetemp)|-o$)/;

/** The patterns to store when a person answers "always allow". Stored rules match by this exact wording. */
export function patternsFor(tool: string, args: unknown, custom = false): string[] {
  const scope = scopeOf(tool, args, custom);
  if ("pattern" in scope) return [scope.pattern];
  const families = partsOf(scope.command)?.map(familyOf);
  if (!families?.every((family) => family !== undefined)) return [exactly(tool, scope.command)];
  return [...new Set(families)].map((family) => startingWith(tool, family));
}

export function allowedBy(patterns: readonly string[], tool: string, args: unknown, custom = false): boolean {
  const scope = scopeOf(tool, args, custom);
  if ("pattern" in scope) return patterns.includes(scope.pattern);
  if (patterns.includes(exactly(tool, scope.command))) return true;
  const allowed = (part: Part): boolean => {
    const family = familyOf(part);
    return patterns.includes(exactly(tool, part.text)) || (!!family && patterns.includes(startingWith(tool, family)));
  };
  return partsOf(scope.command)?.every(allowed) ?? false;
}

function familyOf({ text, words }: Part): string | undefined {
  if (words.some((word) => REDIRECTING.test(word))) return undefined;
  return FAMILIES.map((family) => family.exec(text)?.[0]).find(Boolean);
}

function exactly(tool: string, command: string): string {
  return `${tool} exactly: ${command}`;
}

function startingWith(tool: string, family: string): string {
  return `${tool} starting with: ${family}`;
}

function scopeOf(tool: string, args: unknown, custom: boolean): { command: string } | { pattern: string } {
  if (custom && builtinNamed(tool)) return { pattern: `a program's own ${tool}` };
  const strings = Object.entries(args ?? {}).filter(([, value]) => typeof value === "string");
  return builtinNamed(tool)?.always?.(Object.fromEntries(strings)) ?? { pattern: tool };
}
