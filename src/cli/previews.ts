import type { ApplyPreview, ChangedFile, RewindPreview } from "../api/comparison.js";
import { CONFLICT_ADVICE, CONFLICTS, LEFT_OUT } from "../api/comparison-words.js";
import type { LeftOut } from "../api/workspace-views.js";
import { counted, table } from "./format.js";

// Previews as lines of text, for the commands and the chat.

const SHOWN = 15;
const REWINDING = { added: "bring back", modified: "revert", deleted: "delete", renamed: "rename" };
const APPLYING = { added: "add", modified: "change", deleted: "delete", renamed: "rename" };

function first(lines: string[]): string[] {
  const more = lines.length > SHOWN ? [`and ${lines.length - SHOWN} more`] : [];
  return [...lines.slice(0, SHOWN), ...more].map((line) => `  ${line}`);
}

function fileName({ path, from }: Pick<ChangedFile, "path" | "from">): string {
  return from === undefined ? path : `${from} -> ${path}`;
}

type Listed = Omit<ChangedFile, "version">;

export function changesTable(files: readonly Listed[]): string {
  const tally = (file: Listed): string => (file.binary ? "binary" : `+${file.additions} -${file.deletions}`);
  const rows = files.map((file) => [file.status, tally(file), fileName(file)]);
  return table(["STATUS", "LINES", "PATH"], rows);
}

export function leftOutLines(leftOut: readonly LeftOut[] = [], heading = "Not compared:"): string[] {
  if (leftOut.length === 0) return [];
  return [heading, ...first(leftOut.map(({ path, reason }) => `${path} (${LEFT_OUT[reason]})`))];
}

export function rewindLines({ files, leftOut, handEdited }: RewindPreview): string[] {
  const edited = new Set(handEdited);
  const rows = files
    .toSorted((a, b) => Number(edited.has(b.path)) - Number(edited.has(a.path)))
    .map((file) => `${REWINDING[file.status]} ${fileName(file)}${edited.has(file.path) ? " (edited by hand)" : ""}`);
  const changes = files.length === 0 ? ["No file would change."] : ["Rewinding the files would:", ...first(rows)];
  return [...changes, ...leftOutLines(leftOut, "Left as they are:")];
}

export function leavingLines({ leaving }: RewindPreview): string[] {
  if (leaving.length === 0) return [];
  return [
    `${counted(leaving.length, "turn")} would leave the conversation:`,
    ...first(leaving.map(({ label }) => label)),
  ];
}

export function conflictLines({ conflicts }: ApplyPreview): string[] {
  if (conflicts.length === 0) return [];
  const side = (name: string, text: string): string[] =>
    text
      .trimEnd()
      .split(/\r?\n/)
      .map((line) => `    ${name} | ${line}`);
  const each = conflicts.flatMap(({ path, reason, places }) => [
    `${path}: ${CONFLICTS[reason]}`,
    ...places.flatMap(({ line, target, fork }) => [
      `  At line ${line}:`,
      ...side("target", target),
      ...side("fork  ", fork),
    ]),
  ]);
  return [...each, CONFLICT_ADVICE];
}

export function applyLines(preview: ApplyPreview): string[] {
  const { files, directory, leftOut, conflicts } = preview;
  const because = conflicts.length > 0 ? `, because of ${counted(conflicts.length, "conflict")}` : "";
  const changes =
    because || files.length === 0
      ? [`No file in ${directory} would change${because}.`]
      : [
          `In ${directory}, applying would:`,
          ...first(files.map((file) => `${APPLYING[file.status]} ${fileName(file)}`)),
        ];
  return [...changes, ...leftOutLines(leftOut, "Not brought over:"), ...conflictLines(preview)];
}
