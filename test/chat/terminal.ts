import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { BIN, type Cli } from "../support/cli.js";
import { tempDir } from "../support/temp.js";

interface Options {
  args?: string[];
  columns?: number;
  rows?: number;
  env?: Record<string, string>;
}

function isAlive(pid: number): boolean {
  const stat = `/proc/${pid}/stat`;
  try {
    process.kill(pid, 0);
    // In a container nothing may collect an orphan.
    return !(existsSync(stat) && /\) Z /.test(readFileSync(stat, "utf8")));
  } catch {
    return false;
  }
}

/** The built CLI in a pseudo-terminal of a tmux server that only this test knows. */
export function openTerminal(cli: Cli, { args = [], columns = 80, rows = 24, env }: Options = {}) {
  const directory = tempDir();
  const tmux = (...words: string[]) =>
    execFileSync("tmux", ["-u", "-S", join(directory, "socket"), "-f", "/dev/null", ...words], {
      encoding: "utf8",
      env: { ...cli.env, LANG: "C.UTF-8", ...env },
    });
  const pidFile = join(directory, "pid");
  const script = `trap : INT; sh -c 'echo $$ >"$0"; exec "$@"' "$0" "$@"; echo "[exit $?]"; exec cat`;
  const size = ["-x", `${columns}`, "-y", `${rows}`];
  tmux("new-session", "-d", ...size, "-c", cli.cwd, "sh", "-c", script, pidFile, process.execPath, BIN, ...args);
  const pid = () => Number(readFileSync(pidFile, "utf8"));
  let closed = false;
  const terminal = {
    pid,
    tmux,
    /** The scrollback and the screen. */
    text: (...flags: string[]) => tmux("capture-pane", "-p", "-S", "-", ...flags).trimEnd(),
    shows: (wanted: string | RegExp) => expect.poll(() => terminal.text(), { interval: 30 }).toMatch(wanted),
    count: (part: string) => terminal.text().split(part).length - 1,
    /** Until it takes a new message, with nothing under way. */
    idle: () => terminal.shows(/\n\n─+\n›\n.*$/),
    press: (...keys: string[]) => void tmux("send-keys", ...keys),
    type: (text: string) => void tmux("send-keys", "-l", "--", text),
    enter: (text: string) => terminal.type(`${text}\r`),
    paste(text: string) {
      writeFileSync(join(directory, "paste"), text);
      tmux("load-buffer", join(directory, "paste"), ";", "paste-buffer", "-p");
    },
    /** As when its window is closed. */
    async close() {
      if (!closed) tmux("kill-server");
      closed = true;
      await expect.poll(() => isAlive(pid())).toBe(false);
    },
  };
  onTestFinished(terminal.close);
  return terminal;
}
