import { existsSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { messageOf } from "../base/errors.js";
import { tail } from "../base/text.js";
import type { Settings } from "../config/settings.js";
import { isDirectory, type Layout } from "./layout.js";
import { follow } from "./resolve.js";
import type { Shell } from "./shell/shell.js";
import { fromTemplate } from "./shell/state.js";

const SETUP_MS = 15 * 60_000;
const MISSING =
  "Ignored files, such as installed dependencies and build output, did not come back or may be out of date";

/** Rebuilds ignored files, in the sandbox. Returns what the model should know. */
export async function runSetup(shell: Shell, layout: Layout, settings: Settings): Promise<string> {
  const script = existsSync(join(layout.root, "init.sh"))
    ? "if [ -x init.sh ]; then ./init.sh; else bash init.sh; fi"
    : "";
  const command = settings.setupCommand ?? script;
  if (command.trim() === "") return `${MISSING}. Rebuild what you need.`;
  const name = `The setup command (${settings.setupCommand ?? "init.sh"})`;
  try {
    const result = await shell.run(command, {
      timeoutMs: SETUP_MS,
      signal: new AbortController().signal,
      pristine: true,
    });
    if (result.exitCode === 0) return `${MISSING}. ${name} ran to rebuild them.`;
    const ending = result.timedOut ? "timed out" : `failed with code ${result.exitCode}`;
    return `${MISSING}. ${name} ${ending}. Its output ends:\n${tail(result.output, 2000).trim()}`;
  } catch (error) {
    return `${MISSING}. ${name} could not run: ${messageOf(error)}`;
  }
}

/** Names what a restored shell points at and is no longer there, and moves it out of a directory that is gone. */
export function checkShell(shell: Shell, layout: Layout): string[] {
  const isGone = (path: string): boolean => {
    const host = follow(layout, path).path;
    return host !== undefined && !isDirectory(host);
  };
  const { cwd, env } = shell.state;
  const notes: string[] = [];
  if (!isAbsolute(cwd) && isGone(cwd)) {
    shell.state = { ...shell.state, cwd: "." };
    notes.push(
      `The working directory ${resolve(layout.visibleRoot, cwd)} is gone. The shell is in ${layout.visibleRoot}.`,
    );
  }
  const virtualenv = fromTemplate(new Map(env).get("VIRTUAL_ENV") ?? "", { root: layout.visibleRoot, env: {} });
  if (virtualenv && isGone(virtualenv)) notes.push(`The active virtualenv ${virtualenv} is gone. Create it again.`);
  return notes;
}
