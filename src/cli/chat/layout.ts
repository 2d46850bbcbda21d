import { homedir } from "node:os";
import { elapsedText } from "../../api/progress.js";
import type { Session } from "../../api/views.js";
import { isHosted } from "../../session/format/hosted.js";
import { counted, shortId } from "../format.js";
import { choiceLines } from "./calls.js";
import type { Editor } from "./editor.js";
import type { Follower } from "./follower.js";
import type { Frame } from "./screen.js";
import { bold, cyan, dim, fit, hang, paragraph, yellow } from "./style.js";
import type { Suggestions } from "./suggestions.js";

export const SPINNER_MS = 120;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const INPUT_ROWS = 10;
const QUEUED_ROWS = 3;

export interface View {
  editor: Editor;
  suggestions: Suggestions;
  follower?: Follower;
  /** The model that a new session gets. */
  model: string;
  /** Lines that were entered, and wait for a command to end. */
  backlog: readonly string[];
  /** The line that is being carried out. `command` is the line itself, unless it is a message. */
  entered?: { since: number; command: string | undefined };
  stopping: boolean;
  /** Takes the footer's place until the next key. */
  hint?: string;
}

export function heading(title: string, directory: string | undefined, width: number): string[] {
  const home = `${homedir()}/`;
  const place = directory && (`${directory}/`.startsWith(home) ? `~${directory.slice(home.length - 1)}` : directory);
  return [bold(fit(title, width)), ...(place ? paragraph("", place, width, dim) : [])];
}

export function titleOf({ id, name, title }: Session): string {
  return [name ?? shortId(id), title].filter(Boolean).join(" · ");
}

export function busySince({ follower, entered }: View): number | undefined {
  return follower?.busySince ?? entered?.since;
}

function statusLines(view: View, width: number): string[] {
  const { follower, stopping } = view;
  if (follower?.reconnecting) return [yellow(fit("… The gateway is away. Reconnecting.", width))];
  if (follower?.pending && !stopping) return choiceLines(follower.pending, width);
  if (follower?.session.status === "waiting" && follower.session.pending.length === 0) {
    return paragraph("", "Waiting for the output of another program's tool.", width, yellow);
  }
  const since = stopping ? Date.now() : busySince(view);
  if (since === undefined) return [];
  const time = elapsedText(Date.now() - since);
  const todo = follower?.session.todos.find(({ status }) => status === "in_progress")?.text;
  const text = stopping
    ? "Stopping · Ctrl-C leaves"
    : `${fit(view.entered?.command ?? todo ?? "Working", Math.max(7, width - 26))} · ${time} · Ctrl-C stops`;
  return [`${cyan(SPINNER.charAt(Math.floor(Date.now() / SPINNER_MS) % SPINNER.length))} ${dim(fit(text, width - 2))}`];
}

function queuedLines({ follower, backlog }: View, width: number): string[] {
  const queued = [...(follower?.transcript.queued ?? []), ...backlog];
  const more = queued.length > QUEUED_ROWS ? [`and ${queued.length - QUEUED_ROWS} more`] : [];
  return [...queued.slice(0, QUEUED_ROWS), ...more].map((text) => dim(fit(`  ↳ ${text}`, width)));
}

/** What matters least is left out first, when the terminal is narrow. */
function facts({ follower, model }: View, width: number): string {
  if (!follower) return `${model} · /help`;
  const { session, fullness } = follower;
  const all = [
    session.model.replace(/.*\//, ""),
    session.reasoning !== undefined && `effort ${session.reasoning}`,
    // A hosted agent keeps its own context, of which we know nothing.
    fullness !== undefined && !isHosted(session) && `${Math.ceil(fullness * 100)}% of context`,
    session.usage.cost > 0 && `$${session.usage.cost.toFixed(2)}`,
    session.approve === "auto" && "no approvals",
    (session.approve === "sandbox" || session.approve === "plan") && `${session.approve} mode`,
    session.tasks.length > 0 && counted(session.tasks.length, "background task"),
    session.name ?? shortId(session.id),
  ].filter((fact) => fact !== false);
  while (all.length > 1 && all.join(" · ").length > width) all.pop();
  return all.join(" · ");
}

function footerLines(view: View, hidden: number, width: number): string[] {
  const { editor, follower, hint } = view;
  const { items, at } = view.suggestions;
  if (items.length > 0 && !hint) {
    return items.map(({ label, detail }, nth) => {
      const text = fit(`${label.padEnd(17)} ${detail}`.trimEnd(), width - 2);
      return nth === at ? cyan(`▸ ${text}`) : dim(`  ${text}`);
    });
  }
  let text = facts(view, width - 2);
  if (hint) text = hint;
  else if (hidden > 0) text = `${counted(hidden, "more line")} out of view · Ctrl-G opens your editor`;
  else if (editor.text.startsWith("!")) text = "Runs in the session's shell, with no model";
  else if (/^[^/]/.test(editor.text) && follower?.busySince && !follower.pending) text = "Enter steers · Tab queues";
  return [dim(`  ${fit(text, width - 2)}`)];
}

/** From the top: the reply under way, the run's status, queued messages, the input, and a footer. */
export function frameOf(view: View, width: number, height: number): Frame {
  const { editor, follower } = view;
  const live = follower?.transcript.live(follower.busySince !== undefined) ?? [];
  const status = [...statusLines(view, width), ...queuedLines(view, width)];
  const input = editor.layout(width - 2, Math.max(1, Math.min(INPUT_ROWS, Math.floor(height / 3))));
  const above = [...(live.length > 0 ? ["", ...live] : []), "", ...status, dim("─".repeat(width))];
  const prompt = editor.text.startsWith("!") ? yellow("› ") : cyan("› ");
  return {
    lines: [...above, ...hang(prompt, input.lines), ...footerLines(view, input.hidden, width)],
    row: above.length + input.row,
    column: 2 + input.column,
  };
}
