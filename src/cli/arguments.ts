import { type Command, InvalidArgumentError } from "commander";
import { parseDuration } from "../base/duration.js";

export function withJson(command: Command): Command {
  return command.option("--json", "print the result as one JSON value");
}

/** What most commands take: a session, and `--json`. */
export function onSession(command: Command): Command {
  return withJson(command).argument("<session>", "an id, a name, or the start of an id's random part");
}

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `, at least ${least}` : ` from ${least} to ${most}`;
    throw new InvalidArgumentError(`It must be a whole number${range}.`);
  };
}

export const seq: (text: string) => number = wholeNumber(0);

export function milliseconds(text: string): number {
  const ms = parseDuration(text);
  if (!ms) throw new InvalidArgumentError("It must be a duration with its unit, such as 30s or 10m.");
  return ms;
}

export function dollars(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be an amount of dollars above 0, such as 2.50.");
}

/** An empty value, as from a script's unset variable, must not quietly mean the default. */
export function filled(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("It must not be empty.");
  return text;
}
