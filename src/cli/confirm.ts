import { createInterface, type Interface } from "node:readline/promises";
import { PerdureError } from "../base/errors.js";
import { printable } from "./output.js";

/** Asks once, and closes the terminal. Ctrl-C and Ctrl-D give the empty answer. */
export function askOnce(terminal: Interface, question: string): Promise<string> {
  return new Promise<string>((resolve) => {
    terminal.once("close", () => resolve(""));
    terminal.question(question).then(resolve, () => resolve(""));
  }).finally(() => terminal.close());
}

/** Returns only if the person says yes. */
export async function confirm(question: string): Promise<void> {
  if (!process.stdin.isTTY) throw new PerdureError("invalid", `${question} Pass --yes to confirm.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await askOnce(terminal, `${printable(question)} [y/N] `);
  if (!/^y(es)?$/i.test(answer.trim())) throw new PerdureError("failed", "Not confirmed, so nothing was changed.");
}
