import { join, resolve } from "node:path";
import type { CommandResult } from "../../api/workspace-views.js";
import { PerdureError } from "../../base/errors.js";
import { settlesWithin } from "../../base/wait.js";
import type { Child } from "../sandbox/child.js";
import type { SandboxManager } from "../sandbox/manager.js";
import type { Pipe } from "../sandbox/pipes.js";
import type { RunOptions } from "../workspace.js";
import { Collector } from "./collector.js";
import { parseReport, scriptFor } from "./script.js";
import { type Base, FRESH, type ShellState } from "./state.js";

const STATE_BYTES = 4 << 20;
/** Time for a process that is merely finishing, such as `tee` in a process substitution. */
const LINGER_MS = 150;

export const LEFT_BEHIND: string =
  "A process is still running in the background. Its further output is discarded, and it will not be restored " +
  "after sleep or a restart. Start it with the job tool to keep it.";
const NOT_SAVED =
  "The shell ended before it could save its state, so its directory and variables are as before this command.";
const TOO_LARGE = `The shell's variables and functions passed ${STATE_BYTES} bytes, so they are as before this command.`;
const SANDBOX_LOST = "The sandbox ended while the command ran. It starts again with the next command.";

interface Started {
  child: Child;
  base: Base;
  before: ShellState;
  pipes: { output: Pipe; report: Pipe };
  output: Collector;
  report: Collector;
}

export function checkCommand(command: string): void {
  if (command.includes("\0"))
    throw new PerdureError("invalid", "A command can't hold a NUL character. Write it as \\0.");
}

/** Runs each command in a fresh bash, which loads the state and hands it back. */
export class Shell {
  constructor(
    public state: ShellState,
    private readonly manager: SandboxManager,
    private readonly root: string,
    private readonly outputBytes: number,
  ) {}

  async run(command: string, { timeoutMs, signal, pristine = false, onOutput }: RunOptions): Promise<CommandResult> {
    checkCommand(command);
    if (signal.aborted) return { output: "", exitCode: null, timedOut: false, notes: [] };
    const started = await this.start(command, pristine, onOutput);
    const { child, pipes, output } = started;
    const stopped = !(await settlesWithin(child.exited, timeoutMs, signal));
    const timedOut = stopped && !signal.aborted;
    if (stopped) await child.stop();
    const code = await child.exited;
    const isOver = (): boolean => pipes.output.flush() && child.isGone;
    if (!isOver()) await settlesWithin(Promise.all([child.gone, pipes.output.closed]), LINGER_MS);
    const notes = [
      ...(isOver() || code === null ? [] : [LEFT_BEHIND]),
      ...(output.dropped > 0
        ? [`Output past the limit of ${this.outputBytes} bytes was dropped: ${output.dropped} bytes.`]
        : []),
      ...(code === null && !stopped ? [SANDBOX_LOST] : []),
      ...(await this.keepState(started, pristine)),
      ...this.manager.inspect(),
    ];
    return { output: await output.finish(), exitCode: stopped ? null : code, timedOut, notes };
  }

  private start(command: string, pristine: boolean, onOutput: RunOptions["onOutput"]): Promise<Started> {
    return this.manager.start(async (sandbox) => {
      const pipes = { output: await sandbox.pipes.take("read"), report: await sandbox.pipes.take("read") };
      const output = new Collector(pipes.output, this.outputBytes, onOutput);
      const report = new Collector(pipes.report, STATE_BYTES);
      const base = { root: this.root, env: sandbox.env };
      const before = pristine ? FRESH : this.state;
      const script = scriptFor({
        command,
        state: before,
        base,
        report: join(sandbox.control, pipes.report.name),
      });
      return { child: sandbox.run(script, { output: pipes.output }), base, before, pipes, output, report };
    });
  }

  private async keepState({ pipes, report, base, before }: Started, pristine: boolean): Promise<string[]> {
    if (!pipes.report.flush()) pipes.report.stream.destroy();
    if (pristine) return [];
    if (report.dropped > 0) return [TOO_LARGE];
    const parsed = parseReport(await report.finish(), base);
    if (!parsed) return [NOT_SAVED];
    // A command that changed nothing must not undo one that ran beside it.
    if (JSON.stringify(parsed.state) !== JSON.stringify(before)) this.state = parsed.state;
    if (parsed.lostDirectory === "before") {
      return [`The directory ${resolve(this.root, before.cwd)} is gone, so the command started in ${this.root}.`];
    }
    return parsed.lostDirectory ? [`The working directory is gone. The next command starts in ${this.root}.`] : [];
  }
}
