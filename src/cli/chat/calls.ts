import { diffLines } from "diff";
import { argumentsBesidePreview, previewLines, SANDBOX_MODE_TERMS } from "../../api/approval.js";
import { ACCEPT_PLAN, PLAN_TOOL, planIn } from "../../api/modes.js";
import { KEPT_MEANWHILE, optionsOf, waitOf } from "../../api/question.js";
import { type CallDisplay, displayCall } from "../../api/tool-display.js";
import type { Call } from "../../api/views.js";
import { Todo } from "../../session/format/content.js";
import { WAITS_FOR_STAFF } from "../../session/format/pending.js";
import type { Pending } from "../../session/format/state.js";
import { builtinNamed, displayOf } from "../../tools/builtin.js";
import { callLine } from "../../tools/call-line.js";
import { patternsFor } from "../../tools/rules.js";
import { counted, shortId } from "../format.js";
import { argumentLines } from "../pending.js";
import { markdown } from "./markdown.js";
import {
  bold,
  clean,
  cyan,
  dim,
  fit,
  green,
  hang,
  outputLines,
  type Paint,
  paragraph,
  red,
  rowsOf,
  yellow,
} from "./style.js";

const OUTPUT_LINES = 4;
const DIFF_LINES = 16;
const DIFF_LINE_LENGTH = 160;
const CONTEXT_LINES = 2;
const DIFF_TIMEOUT_MS = 200;
const DIFF_STYLES = {
  same: { mark: "  ", paint: dim },
  added: { mark: "+ ", paint: green },
  removed: { mark: "- ", paint: red },
  gap: { mark: "", paint: cyan },
};

interface Line {
  mark: string;
  text: string;
  paint: Paint;
}

function marked(mark: string, text: string, paint: Paint): Line[] {
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  return lines.map((line) => ({ mark, text: line, paint }));
}

function changeLines({ oldText, newText }: NonNullable<CallDisplay["change"]>): Line[] {
  if (oldText === undefined) return marked("+ ", newText, green);
  const changes = diffLines(oldText, newText, { timeout: DIFF_TIMEOUT_MS, ignoreNewlineAtEof: true });
  if (!changes) return [...marked("- ", oldText, red), ...marked("+ ", newText, green)];
  return changes.flatMap(({ added, removed, value }) => {
    if (added || removed) return added ? marked("+ ", value, green) : marked("- ", value, red);
    const same = marked("  ", value, dim);
    if (same.length <= 2 * CONTEXT_LINES + 1) return same;
    return [...same.slice(0, CONTEXT_LINES), ...marked("  ", "…", dim), ...same.slice(-CONTEXT_LINES)];
  });
}

function inFull(lines: readonly Line[], width: number): string[] {
  return lines.flatMap(({ mark, text, paint }) =>
    hang(mark, rowsOf(clean(text), width - 2 - mark.length)).map((row) => `  ${paint(row)}`),
  );
}

function inBrief(lines: readonly Line[], width: number): string[] {
  return lines.map(({ mark, text, paint }) => `  ${paint(fit(mark + text, width - 2))}`);
}

function leftOut(count: number): Line[] {
  return count > 0 ? marked("", `… ${counted(count, "more line")}`, dim) : [];
}

function beginningOf(change: readonly Line[]): Line[] {
  const first = change.slice(0, DIFF_LINES).map((line) => ({ ...line, text: fit(line.text, DIFF_LINE_LENGTH) }));
  return [...first, ...leftOut(change.length - first.length)];
}

export function todoLines(todos: readonly Todo[], width: number): string[] {
  const marks = { pending: "[ ]", in_progress: cyan("[>]"), done: green("[x]") };
  const paints = { pending: String, in_progress: bold, done: dim };
  return todos.flatMap(({ status, text }) => paragraph(`  ${marks[status]} `, text, width, paints[status]));
}

export function callHeading(mark: string, { name, args }: Pick<Call, "name" | "args">, width: number): string {
  const line = fit(displayOf(name, args).todos || name === PLAN_TOOL ? name : callLine(name, args), width - 2);
  return `${mark} ${line.replace(/^\S+/, (word) => bold(word))}`;
}

/** A call that has ended. A change that was just shown for approval is not shown again. */
export function callLines(call: Call, width: number, seen = false): string[] {
  const { name, args, status, output } = call;
  const heading = callHeading(status === "ok" ? green("✓") : red("✗"), call, width);
  if (status === "denied" || status === "interrupted") return [heading, ...paragraph("  ", output, width, dim)];
  if (status === "ok") {
    const { quiet, change, todos } = displayOf(name, args);
    if (quiet || (change && seen)) return [heading];
    if (change) return [heading, ...inFull(beginningOf(changeLines(change)), width)];
    if (todos) return [heading, ...todoLines(Todo.array().safeParse(todos).data ?? [], width)];
  }
  const lines = outputLines(output);
  const last = lines.slice(-OUTPUT_LINES).map((text) => ({ mark: "", text, paint: dim }));
  const isReason = status === "error" && lines.length === 1 && output.length < 1000;
  if (isReason) return [heading, ...paragraph("  ", lines.join(""), width, dim)];
  return [heading, ...inBrief([...leftOut(lines.length - last.length), ...last], width)];
}

/** Nothing is cut: a person must see all that they allow. */
export function pendingLines(pending: Pending, width: number): string[] {
  const { kind, tool, args, preview, child } = pending;
  if (kind === "event") return paragraph(yellow("… "), waitOf(pending), width);
  const asker = child ? `Sub-agent ${shortId(child)}: ` : "";
  const heading = (text: string): string[] => paragraph(yellow("? "), asker + text, width, bold);
  if (kind === "question") {
    const options = optionsOf(pending).flatMap((option, at) => paragraph(cyan(`  ${at + 1}. `), option, width));
    return [...heading(String(args.question)), ...options];
  }
  const plan = planIn(pending);
  if (plan !== undefined) return [...markdown(plan, width), "", ...heading(ACCEPT_PLAN)];
  const display = builtinNamed(tool)?.display ?? { roles: { command: "command" } };
  const { change, command, file, rest } = displayCall(display, argumentsBesidePreview(pending));
  const inHeading = (change || preview) && file !== undefined ? display.roles?.file : undefined;
  const others = Object.fromEntries(Object.entries(rest).filter(([name]) => name !== inHeading));
  const lines = [
    ...(command === undefined ? [] : marked("", command, cyan)),
    ...(change ? changeLines(change) : []),
    ...argumentLines(others).flatMap((line) => marked("", line.slice(2), String)),
    ...(preview ? marked("", preview.note, yellow) : []),
    ...previewLines(pending).map(({ kind, text }) => ({ ...DIFF_STYLES[kind], text })),
  ];
  const what = inHeading ? `${tool} ${file}` : tool;
  return [...heading(pending.by ? `Staff must approve ${what}.` : `Allow ${what}?`), ...inFull(lines, width)];
}

/** How to settle what is pending. */
export function choiceLines(pending: Pending, width: number): string[] {
  if (pending.kind === "event") return paragraph("  ", `Waiting for an event. ${KEPT_MEANWHILE}`, width, dim);
  if (pending.by) return paragraph("  ", WAITS_FOR_STAFF, width, yellow);
  if (pending.kind === "question") {
    return paragraph("  ", `Type ${optionsOf(pending).length > 0 ? "a number or " : ""}your answer.`, width, yellow);
  }
  const choice = (key: string, text: string): string[] => paragraph(`  ${bold(yellow(key))}  `, text, width);
  if (planIn(pending))
    return [
      ...choice("y", `accept. ${pending.preview?.note ?? ""}`),
      ...choice("n", "keep planning, or type what to change"),
    ];
  const rule = fit(patternsFor(pending.tool, pending.args).join("; "), 100);
  return [
    ...choice("y", "allow once"),
    ...(pending.once ? [] : choice("a", `always allow ${rule}`)),
    ...(pending.offersSandbox
      ? choice("s", `in this project, allow whatever stays in the sandbox. ${SANDBOX_MODE_TERMS}`)
      : []),
    ...choice("n", "deny, or type what to do instead"),
  ];
}
