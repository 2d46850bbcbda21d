import { isAbsolute, resolve } from "node:path";
import { z } from "zod";
import type { ShellView } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { tryParseJson } from "../../base/json.js";
import type { Blobs } from "../../store/blobs.js";
import { rebase } from "../layout.js";
import { VARIABLE_NAME } from "../sandbox/environment.js";

const FORMAT = 1;
export const JOB_NAME = /^\w[\w.-]{0,63}$/;

/** No shell value holds a NUL, so `\0.\0` can stand for the workspace and `\0NAME\0` for an inherited variable. */
const Template = z.string();
const Variables = z.array(z.tuple([z.string().regex(VARIABLE_NAME), Template]));
const Definitions = z.array(z.tuple([z.string(), Template]));

/** What a session changed in its shell. Lists are sorted by name, so that equal states are equal bytes. */
export const ShellState = z.object({
  /** Relative when it is in the workspace. */
  cwd: z.string(),
  env: Variables,
  /** What a virtualenv's `deactivate` needs, and does not export. */
  locals: Variables,
  unset: z.array(z.string().regex(VARIABLE_NAME)),
  functions: Definitions,
  aliases: Definitions,
  umask: z
    .string()
    .regex(/^[0-7]{3,4}$/)
    .nullable(),
});
export type ShellState = z.infer<typeof ShellState>;

const Service = z.object({ name: z.string().regex(JOB_NAME), command: Template, shell: ShellState });
export type Service = z.infer<typeof Service>;

const Saved = z.object({ shell: ShellState, services: z.array(Service) });
export type Saved = z.infer<typeof Saved>;

export const FRESH: ShellState = { cwd: ".", env: [], locals: [], unset: [], functions: [], aliases: [], umask: null };
export const NOTHING_SAVED: Saved = { shell: FRESH, services: [] };

/** The root and inherited variables, against which a shell state is stored as a difference. */
export interface Base {
  root: string;
  env: Readonly<Record<string, string | undefined>>;
}

function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** `variable` is the one that holds the text, whose inherited value it may extend, as in `PATH=bin:$PATH`. */
export function toTemplate(text: string, { root, env }: Base, variable?: string): string {
  const inherited = variable === undefined ? [] : [variable, "PATH"].filter((name) => /[/:]/.test(env[name] ?? ""));
  const patterns = inherited.map((name) => `(?<![^: ])${literal(env[name] ?? "")}(?![^: ])`);
  if (root !== "/") patterns.push(`(?:(?<![\\w./~-])|(?<=://|-[IL]))${literal(root)}(?![^/:;,\\s"'\`)])`);
  if (patterns.length === 0) return text;
  const token = (found: string): string => `\0${inherited.find((name) => env[name] === found) ?? "."}\0`;
  return text.replace(new RegExp(patterns.join("|"), "g"), token);
}

export function fromTemplate(template: string, { root, env }: Base): string {
  const value = (name: string): string => (name === "." ? root : Object.hasOwn(env, name) ? (env[name] ?? "") : "");
  return template.replace(/\0([\w.]+)\0|\0/g, (_, name: string | undefined) => value(name ?? ""));
}

export function toStoredPath(path: string, root: string): string {
  return isAbsolute(path) ? (rebase(path, root, ".") ?? path) : ".";
}

/** Null when there is nothing to store. */
export function encodeSaved(saved: Saved): Buffer | null {
  const parsed = Saved.parse(saved);
  if (JSON.stringify(parsed) === JSON.stringify(NOTHING_SAVED)) return null;
  return Buffer.from(JSON.stringify({ format: FORMAT, ...parsed }));
}

export async function loadSaved(blobs: Blobs, id: string | null | undefined): Promise<Saved> {
  if (!id) return NOTHING_SAVED;
  const text = Buffer.from(await blobs.get(id)).toString();
  const format = tryParseJson(text, z.object({ format: z.number() }))?.format ?? FORMAT;
  if (format > FORMAT) {
    throw new PerdureError(
      "conflict",
      `The shell state has format ${format}, from a newer Perdure. Upgrade to use it.`,
    );
  }
  const saved = tryParseJson(text, Saved);
  if (!saved) throw new PerdureError("damaged", `The shell state in blob ${id} is damaged.`);
  return saved;
}

/** An inherited value is shown as `$NAME`, since it is no part of the state. */
export function viewOf({ shell, services }: Saved, root: string): ShellView {
  const show = (template: string): string =>
    template.replace(/\0([\w.]+)\0/g, (_, name: string) => (name === "." ? root : `$${name}`));
  const record = (pairs: [string, string][]): Record<string, string> =>
    Object.fromEntries(pairs.map(([name, value]) => [name, show(value)]));
  return {
    cwd: resolve(root, shell.cwd),
    env: record(shell.env),
    unset: shell.unset,
    functions: shell.functions.map(([name]) => name),
    aliases: record(shell.aliases),
    umask: shell.umask,
    services: services.map(({ name, command, shell }) => ({
      name,
      command: show(command),
      cwd: resolve(root, shell.cwd),
    })),
  };
}
