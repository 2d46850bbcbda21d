import { describeUsage } from "../../api/usage.js";
import { PerdureError } from "../../base/errors.js";
import { commandLine, counted, handle, table } from "../format.js";
import { changesTable, conflictLines, leftOutLines } from "../previews.js";
import { current, type Run } from "./chat.js";
import { bold, clean, cyan, dim, fit, green, outputLines, type Paint, red, rowsOf } from "./style.js";

// The chat's commands for looking at a session's work.

const PATCH_LINES = 400;
const LINE_LENGTH = 500;
const FILES_SHOWN = 50;
const LOG_LINES = 30;
const PAINTS: Readonly<Record<string, Paint>> = { "+": green, "-": red, "@": cyan };

/** One file's part of a patch, under its name. */
function patchLines(part: string, width: number): string[] {
  const lines = part.trimEnd().split("\n", PATCH_LINES + 1);
  const start = lines.findIndex((line) => line.startsWith("@@"));
  if (start < 0) return [];
  const name = lines.slice(0, start).findLast((line) => /^(\+\+\+|---) "?[ab]\//.test(line)) ?? "";
  const rows = lines
    .slice(start)
    .flatMap((line) =>
      rowsOf(clean(line.length > LINE_LENGTH ? `${line.slice(0, LINE_LENGTH)}…` : line), width).map((row) =>
        (PAINTS[line.charAt(0)] ?? dim)(row),
      ),
    );
  return ["", bold(fit(name.replace(/^\S+ ("?)[ab]\//, "$1").trim(), width)), ...rows];
}

export const diff: Run = async (chat, argument) => {
  const { sessions, surface } = chat;
  const session = await sessions.get(current(chat));
  const changes = await sessions.compare(session.id);
  const path = argument.replace(/^@?(\.\/)?/, "");
  const files = changes.files.filter((file) => file.path.startsWith(path));
  const leftOut = leftOutLines(changes.leftOut.filter((file) => file.path.startsWith(path)));
  if (files.length === 0 && leftOut.length > 0) return leftOut.join("\n");
  if (files.length === 0) return `No file ${path ? `under ${path} ` : ""}has changed since this session began.`;
  const lines: string[] = [];
  let isCut = files.length > FILES_SHOWN;
  for (const file of files.slice(0, FILES_SHOWN)) {
    if (lines.length > PATCH_LINES) break;
    const { patch, truncated } = await sessions.compare(session.id, { path: file.path });
    lines.push(...patchLines(patch, surface.width));
    isCut ||= truncated;
  }
  const heading = changesTable(files.slice(0, FILES_SHOWN)).split("\n").slice(1);
  surface.print([...[...heading, ...leftOut].map((row) => fit(row, surface.width)), ...lines.slice(0, PATCH_LINES)]);
  if (lines.length <= PATCH_LINES && !isCut) return undefined;
  return `This is only the start, of ${counted(files.length, "file")}. Give /diff a path, or run: ${commandLine("diff", handle(session))}`;
};

export const apply: Run = async (chat, argument) => {
  const fork = await chat.sessions.get(argument || current(chat));
  if (!fork.parent && argument === "") {
    throw new PerdureError(
      "invalid",
      "This session is no fork, so its changes are in place. To bring a fork's here: /apply NAME",
    );
  }
  const preview = await chat.sessions.previewApply(fork.id);
  chat.surface.print(conflictLines(preview).map((line) => fit(line, chat.surface.width)));
  const { directory, files } = await chat.sessions.apply(fork.id);
  const changed = [`Changed ${counted(files.length, "file")} in ${directory}.`, ...files.slice(0, FILES_SHOWN)];
  return [changed.join("\n  "), ...leftOutLines(preview.leftOut, "Not brought over:")].join("\n");
};

export const jobs: Run = async (chat, name) => {
  const { id, sessions, surface } = chat;
  if (name !== "") {
    const lines = outputLines(await sessions.jobLog(current(chat), name));
    surface.print(lines.slice(-LOG_LINES).map((line) => fit(line, surface.width)));
    return lines.length === 0 ? `${name} has written nothing.` : undefined;
  }
  const all = id === undefined ? [] : await sessions.jobs(id);
  if (all.length === 0) return "There are no services or background tasks.";
  const rows = all.map(({ name, kind, status, exitCode, command }) => [
    name,
    kind,
    exitCode === null ? status : `${status} ${exitCode}`,
    command,
  ]);
  const lines = table(["NAME", "KIND", "STATUS", "COMMAND"], rows).split("\n");
  surface.print(lines.map((line) => fit(line, surface.width)));
  return "/jobs NAME shows the end of one's log.";
};

export const cost: Run = async ({ id, sessions }) =>
  id === undefined ? "This session has cost nothing yet." : describeUsage((await sessions.get(id)).usage);
