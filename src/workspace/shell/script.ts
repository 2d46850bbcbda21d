import { resolve } from "node:path";
import { VARIABLE_NAME } from "../sandbox/environment.js";
import { type Base, fromTemplate, type ShellState, toStoredPath, toTemplate } from "./state.js";

/** Variables that bash or Perdure set for themselves, which are never saved. */
const NOT_STATE = /^(PWD|OLDPWD|SHLVL|_|SHELLOPTS|BASHOPTS|_PERDURE_.*|__perdure_.*|builtin)$/;

export function quote(text: string): string {
  return `'${text.replaceAll("\0", "").replaceAll("'", "'\\''")}'`;
}

/** Writes triples of kind, name and value. It uses only builtins, since a command may have changed anything else. */
function saveFunction(report: string): string {
  return `__perdure_save() {
  builtin set +aeuxvC -f
  builtin local IFS=$'\\n' __perdure_name
  [[ -z $__perdure_saved ]] || builtin return 0
  __perdure_saved=1
  {
    builtin printf 'start\\0%s\\0%s\\0' "$__perdure_moved" "$__perdure_umask"
    builtin printf 'cwd\\0%s\\0' "$([[ -d $PWD ]] || builtin echo gone)"; builtin pwd; builtin printf '\\0'
    builtin printf 'umask\\0\\0'; builtin umask; builtin printf '\\0'
    for __perdure_name in $(builtin compgen -e); do
      builtin printf 'env\\0%s\\0%s\\0' "$__perdure_name" "\${!__perdure_name}"
    done
    for __perdure_name in "\${!_OLD_VIRTUAL_@}"; do
      builtin printf 'local\\0%s\\0%s\\0' "$__perdure_name" "\${!__perdure_name}"
    done
    for __perdure_name in $(builtin compgen -A function -X '__perdure_*'); do
      builtin printf 'function\\0%s\\0' "$__perdure_name"
      builtin declare -pf -- "$__perdure_name" || builtin declare -f -- "$__perdure_name"
      builtin printf '\\0'
    done
    for __perdure_name in $(builtin compgen -a); do
      builtin printf 'alias\\0%s\\0' "$__perdure_name"; builtin alias -- "$__perdure_name"; builtin printf '\\0'
    done
    builtin printf 'end\\0\\0\\0'
  } >${quote(report)}
}
__perdure_umask=$(umask)
trap '{ __perdure_save; } 2>/dev/null' EXIT`;
}

export interface ScriptOptions {
  command: string;
  state: ShellState;
  base: Base;
  /** The pipe that gets the state at the end. Without one, a missing directory is an error. */
  report?: string;
}

/** Loads a state. A stored state is untrusted: every value is quoted, and a part that fails to load is skipped. */
export function scriptFor({ command, state, base, report }: ScriptOptions): string {
  const value = (template: string): string => quote(fromTemplate(template, base));
  const cwd = resolve(base.root, state.cwd);
  const ifGone = report
    ? `__perdure_moved=1; cd -- ${quote(base.root)} || exit`
    : `echo ${quote(`The directory ${cwd} is gone.`)} >&2; exit 1`;
  return [
    `set --; __perdure_command=${quote(command)}`,
    "__perdure_save() { :; }",
    '__perdure_finish() { builtin local status=$?; __perdure_save; builtin return "$status"; } 2>/dev/null',
    `cd -- ${quote(cwd)} 2>/dev/null || { ${ifGone}; }`,
    "unset OLDPWD",
    report ? saveFunction(report) : "",
    state.umask ? `umask ${state.umask}` : "",
    ...state.unset.map((name) => `unset -v ${name} 2>/dev/null`),
    ...state.locals.map(([name, text]) => `declare -- ${name}=${value(text)} 2>/dev/null`),
    ...state.env.map(([name, text]) => `export ${name}=${value(text)} 2>/dev/null`),
    "shopt -s extglob",
    ...state.functions.map(([, text]) => `builtin eval ${value(text)} 2>/dev/null`),
    "builtin shopt -u extglob",
    // On one line, so that no alias applies to the loading itself.
    [
      ...state.aliases.map(([name, text]) => `builtin alias -- ${quote(name)}=${value(text)} 2>/dev/null`),
      "builtin shopt -s expand_aliases",
    ].join("; "),
  ].join("\n");
}

export interface Report {
  state: ShellState;
  /** The directory was gone before the command, or after it. */
  lostDirectory: "before" | "after" | undefined;
}

/** Parses the state that a command wrote as it ended. Undefined when that was cut off. */
export function parseReport(text: string, base: Base): Report | undefined {
  const fields = text.split("\0");
  if (fields.length % 3 !== 1 || fields[0] !== "start" || fields.at(-4) !== "end") return undefined;
  const kinds = new Map<string, Map<string, string>>();
  for (let at = 0; at + 3 < fields.length; at += 3) {
    const [kind = "", name = "", value = ""] = fields.slice(at, at + 3);
    if (!NOT_STATE.test(name)) kinds.set(kind, (kinds.get(kind) ?? new Map<string, string>()).set(name, value));
  }
  const all = (kind: string): [string, string][] => [...(kinds.get(kind) ?? [])].sort(([a], [b]) => (a < b ? -1 : 1));
  const variables = (kind: string): [string, string][] =>
    all(kind)
      .filter(([name, value]) => VARIABLE_NAME.test(name) && base.env[name] !== value)
      .map(([name, value]) => [name, toTemplate(value, base, name)]);
  const [gone, cwd = ""] = all("cwd")[0] ?? [];
  const umask = all("umask")[0]?.[1].trim() ?? "";
  const state: ShellState = {
    cwd: gone ? "." : toStoredPath(cwd.replace(/\n$/, ""), base.root),
    env: variables("env"),
    locals: variables("local"),
    unset: Object.keys(base.env)
      .filter((name) => !NOT_STATE.test(name) && !kinds.get("env")?.has(name))
      .sort(),
    functions: all("function").map(([name, body]) => [name, toTemplate(body, base)]),
    aliases: all("alias").map(([name, line]) => [name, toTemplate(aliasValue(line), base)]),
    umask: /^[0-7]{3,4}$/.test(umask) && umask !== fields[2] ? umask : null,
  };
  return { state, lostDirectory: fields[1] ? "before" : gone ? "after" : undefined };
}

/** From `alias name='value'`. */
function aliasValue(line: string): string {
  return line.slice(line.indexOf("='") + 2, -2).replaceAll("'\\''", "'");
}
