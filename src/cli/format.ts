import type { Session } from "../api/views.js";
import { oneLine } from "../base/text.js";
import { quote } from "../workspace/shell/script.js";

/** How this program was started, for the commands that it suggests. */
export const PROGRAM: string = process.argv[1]?.endsWith("scripts/start.js") ? "npm start --" : "perdure";

/** A command line that can be pasted into a shell. */
export function commandLine(...words: (string | number)[]): string {
  const quoted = words.map(String).map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : quote(word)));
  return [PROGRAM, ...quoted].join(" ");
}

/** What to call a session in a message or a suggested command. */
export function handle(session: Pick<Session, "id" | "name">): string {
  return session.name !== null && /^\w[\w.-]*$/.test(session.name) ? session.name : session.id;
}

export function shortId(id: string): string {
  return id.replace(/^session-/, "").slice(0, 8);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function indented(text: string, prefix = "  "): string {
  return prefix + text.trimEnd().replaceAll("\n", `\n${prefix}`);
}

/** In the local time zone. */
export function minuteOf(instant: string | number): string {
  const time = new Date(instant);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");
}

/** Nothing when there are no rows. */
export function table(heading: readonly string[], rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return "";
  const lines = [heading, ...rows].map((row) => row.map((cell) => oneLine(cell, 4096)));
  const widths = heading.map((_, at) => lines.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0));
  const padded = lines.map((row) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join("  "));
  return padded.map((line) => line.trimEnd()).join("\n");
}
