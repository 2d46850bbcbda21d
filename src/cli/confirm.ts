import { createInterface } from "node:readline/promises";
import { PerdureError } from "../base/errors.js";
import { printable } from "./output.js";

/** Returns only if the person says yes. */
export async function confirm(question: string): Promise<void> {
  if (!process.stdin.isTTY) throw new PerdureError("invalid", `${question} Pass --yes to confirm.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    terminal.once("close", () => resolve(""));
    terminal.question(`${printable(question)} [y/N] `).then(resolve, () => resolve(""));
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new PerdureError("failed", "Not confirmed, so nothing was changed.");
}
