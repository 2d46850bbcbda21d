import { execFile } from "node:child_process";
import { constants, openSync, readSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { PerdureError } from "../../base/errors.js";
import { requiredProgram } from "../../base/system-program.js";

const BATCH = 6;
/** A pipe's largest buffer. `flush` stops after it, or a process that keeps writing would block it for ever. */
const PIPE_BYTES = 1 << 20;
const scratch = Buffer.allocUnsafeSlow(1 << 16);

/** The host's end of a named pipe. Node's own pipes are sockets, on which `> /dev/stderr` fails. */
export class Pipe {
  readonly stream: Socket;
  readonly closed: Promise<void>;
  private readonly fd: number;

  constructor(
    readonly name: string,
    folder: string,
    direction: "read" | "write",
    private readonly release: () => void,
  ) {
    const readable = direction === "read";
    // On macOS a command that may write to a pipe may replace it too. `Socket` refuses a plain file.
    const flags = (readable ? constants.O_RDONLY : constants.O_RDWR) | constants.O_NONBLOCK | constants.O_NOFOLLOW;
    this.fd = openSync(join(folder, name), flags);
    this.stream = new Socket({ fd: this.fd, readable, writable: !readable });
    this.closed = new Promise((resolve) => this.stream.once("close", () => resolve()));
    this.stream.on("error", () => this.stream.destroy()).once("end", release);
  }

  /** Emits what has been written so far. Returns false while some process still holds the other end. */
  flush(): boolean {
    for (let total = 0; !this.stream.destroyed && total <= PIPE_BYTES; ) {
      let length: number;
      try {
        length = readSync(this.fd, scratch);
      } catch {
        return false;
      }
      if (length === 0) {
        this.stream.off("end", this.release).destroy();
        this.release();
      } else this.stream.emit("data", Buffer.from(scratch.subarray(0, length)));
      total += length;
    }
    return this.stream.destroyed;
  }
}

/** The pipes lie in a folder that the sandbox can't change, and are used again once every writer has left. */
export class Pipes {
  private readonly free: string[] = [];
  private readonly open = new Set<Pipe>();
  private made = 0;

  constructor(private readonly folder: string) {}

  async take(direction: "read" | "write"): Promise<Pipe> {
    const name = this.free.pop() ?? (await this.make());
    const pipe = new Pipe(name, this.folder, direction, () => this.free.push(name));
    this.open.add(pipe);
    void pipe.closed.then(() => this.open.delete(pipe));
    return pipe;
  }

  private async make(): Promise<string> {
    const name = (): string => `pipe-${this.made++}`;
    const first = name();
    const spare = Array.from({ length: BATCH - 1 }, name);
    const program = requiredProgram("mkfifo");
    await promisify(execFile)(program, ["-m", "600", first, ...spare], { cwd: this.folder, env: {} }).catch((cause) => {
      const advice = "Check that the Perdure home is on a local disk with free space.";
      throw new PerdureError("unavailable", `No pipe could be made in ${this.folder}. ${advice}`, { cause });
    });
    this.free.push(...spare);
    return first;
  }

  close(): void {
    for (const pipe of this.open) pipe.stream.destroy();
  }
}
