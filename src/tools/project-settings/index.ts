import { existsSync } from "node:fs";
import type { Records } from "../../base/records.js";
import type { Settings } from "../../config/settings.js";
import type { SessionEvent } from "../../session/format/events.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import { isReadOnly } from "../../session/policy/permissions.js";
import { isWithin } from "../../workspace/snapshots/raw-path.js";
import type { Workspace } from "../../workspace/workspace.js";
import { digest } from "../text.js";
import { type ClaudeCall, claudeCall, type NamedTool } from "./claude-call.js";
import { allowedBy, isUnreadable, type Place, restrictedBy } from "./permissions.js";
import { type DirectorySettings, type Hook, type HookEvent, isTrusted, needsTrust, readSettings } from "./read.js";
import { type HookAnswer, runHook } from "./run-hook.js";

const WARNED = "settings-warned";
const MODES = { ask: "default", sandbox: "acceptEdits", auto: "bypassPermissions", plan: "plan" } as const;

export type Ruling = { kind: "deny"; reason: string } | { kind: "ask" | "allow" | "none" };

/** What all the hooks of one event said. The strictest decision stands. */
export interface HookOutcome {
  decision: HookAnswer["decision"];
  /** For the model. */
  text: string;
  /** Notices for the person. */
  events: SessionEvent[];
}

interface Occasion {
  header: Header;
  signal: AbortSignal;
  call?: { tool: NamedTool; args: unknown };
  /** The event's own fields of the hook's input. */
  fields?: object;
}

function matchesName(matcher: string, { names }: ClaudeCall): boolean {
  if (/^[\w\s|,-]+$/.test(matcher)) return matcher.split(/[\s|,]+/).some((name) => names.includes(name));
  return names.some((name) => new RegExp(matcher).test(name));
}

/** The rules and hooks that hold for one run. */
export class ProjectSettings {
  readonly #held: Pick<DirectorySettings, "deny" | "ask" | "allow" | "hooks">;
  readonly #place: Place;
  /** A broken hook would otherwise say so at every call. */
  readonly #told = new Set<string>();

  constructor(all: readonly DirectorySettings[], place: Place) {
    this.#place = place;
    this.#held = {
      deny: all.flatMap(({ deny }) => deny),
      ask: all.flatMap(({ ask }) => ask),
      allow: all.flatMap(({ allow }) => allow),
      hooks: all.flatMap(({ hooks }) => hooks),
    };
  }

  async rulingOn(tool: NamedTool, args: unknown): Promise<Ruling> {
    const { deny, ask, allow } = this.#held;
    const call = claudeCall(tool, args, this.#place.workspace.visibleRoot);
    const denied = await restrictedBy(deny, call, this.#place);
    if (denied) return { kind: "deny", reason: `Nothing ran: the project's .claude settings deny ${denied.text}.` };
    if (await restrictedBy(ask, call, this.#place)) return { kind: "ask" };
    return { kind: (await allowedBy(allow, call, this.#place)) ? "allow" : "none" };
  }

  /** Whether a search must pass over this host path. */
  hides(real: string): boolean {
    return isUnreadable(this.#held.deny, real, this.#place);
  }

  hasHooks(event: HookEvent): boolean {
    return this.#held.hooks.some((hook) => hook.event === event);
  }

  /** One after another, since two formatters on one file would race. */
  async runHooks(event: HookEvent, { header, signal, call, fields }: Occasion): Promise<HookOutcome> {
    const { visibleRoot, confined } = this.#place.workspace;
    const made = call && claudeCall(call.tool, call.args, visibleRoot);
    const input = {
      session_id: header.id,
      cwd: visibleRoot,
      permission_mode: MODES[header.approve],
      hook_event_name: event,
      ...(made && { tool_name: made.names[0], tool_input: made.input }),
      ...fields,
    };
    const answers: HookAnswer[] = [];
    for (const hook of await this.#hooksFor(event, made))
      answers.push(await runHook(hook, input, this.#place, { signal, readOnly: confined && isReadOnly(header) }));
    const notices = answers.flatMap(({ notice }) => (notice && !this.#told.has(notice) ? [notice] : []));
    for (const notice of notices) this.#told.add(notice);
    return {
      decision: (["block", "ask", "allow"] as const).find((kind) => answers.some(({ decision }) => decision === kind)),
      text: answers.flatMap(({ text }) => text?.trim() || []).join("\n"),
      events: notices.map((text) => ({ type: "notice", audience: "people", text })),
    };
  }

  async #hooksFor(event: HookEvent, call: ClaudeCall | undefined): Promise<Hook[]> {
    const byCommand = new Map<string, Hook>();
    for (const hook of this.#held.hooks) {
      if (hook.event !== event || (call && !matchesName(hook.matcher, call))) continue;
      if (!hook.only || (call && (await restrictedBy([hook.only], call, this.#place))))
        byCommand.set(hook.command, hook);
    }
    return [...byCommand.values()];
  }
}

interface Request {
  header: Header;
  settings: Settings;
  records: Records;
  workspace: Workspace;
}

async function warningsOf(read: DirectorySettings, isOff: boolean, { header, records }: Request): Promise<string[]> {
  if (header.spawn) return [];
  const ignored = read.ignored.join(" ");
  // Most projects set something that means nothing here, and to hear it in every session would be noise.
  const isNews = ignored !== "" && (await records.get(WARNED, read.directory))?.value !== digest(ignored);
  if (isNews) await records.put(WARNED, read.directory, digest(ignored));
  const off = `The allow rules and hooks in ${read.directory}/.claude are off until you review them with "perdure trust".`;
  return [...read.warnings, ...(isNews ? [ignored] : []), ...(isOff && header.owner === ADMIN ? [off] : [])];
}

/** Those of the project's root and of the workspace. A fork follows the directory that it came from. */
export async function loadProjectSettings(
  request: Request,
): Promise<{ project?: ProjectSettings; warnings: string[] }> {
  const { header, settings, records, workspace } = request;
  const origin = originOf(header, workspace);
  const top = header.project && isWithin(header.project.root, origin) ? header.project.root : origin;
  const held: DirectorySettings[] = [];
  const warnings: string[] = [];
  for (const directory of new Set([top, origin])) {
    const read = await readSettings(directory);
    // A group's guests would act unasked under the admin's trust.
    const trusted = needsTrust(read) && header.owner === ADMIN && !header.group && (await isTrusted(read, records));
    warnings.push(...(await warningsOf(read, needsTrust(read) && !trusted && !header.group, request)));
    if (trusted || read.deny.length + read.ask.length > 0)
      held.push(trusted ? read : { ...read, allow: [], hooks: [] });
  }
  const place = { workspace, origin, home: settings.env.HOME ?? "/" };
  return { project: held.length > 0 ? new ProjectSettings(held, place) : undefined, warnings };
}

function originOf({ owner, workspace: ref }: Header, { root }: Workspace): string {
  const source = owner === ADMIN && ref.kind === "managed" ? (ref.mountAt ?? ref.source) : undefined;
  return source !== undefined && existsSync(source) ? source : root;
}
