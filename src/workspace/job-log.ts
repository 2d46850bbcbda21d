import { appendFileSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { JOB_NAME } from "./shell/state.js";
import { undefinedIfGone } from "./snapshots/durable.js";

export function checkJobName(name: string): void {
  if (JOB_NAME.test(name)) return;
  const shown = JSON.stringify(oneLine(name, 80));
  throw new PerdureError(
    "invalid",
    `${shown} can't name a job. Use up to 64 letters, digits, dots, dashes or underscores.`,
  );
}

/** A job's latest output, in two files that each hold about the limit. */
export class JobLog {
  private readonly path: string;
  private readonly older: string;
  private size = 0;

  constructor(
    folder: string,
    private readonly name: string,
    private readonly limit: number,
  ) {
    checkJobName(name);
    this.path = join(folder, "logs", `${name}.log`);
    this.older = join(folder, "logs", `${name}.old`);
  }

  open(keep: boolean): void {
    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    if (!keep) rmSync(this.older, { force: true });
    writeFileSync(this.path, "", { mode: 0o600, flag: keep ? "a" : "w" });
    this.size = statSync(this.path).size;
  }

  append(chunk: Buffer): void {
    try {
      if (this.size >= this.limit) {
        renameSync(this.path, this.older);
        this.size = 0;
      }
      const kept = chunk.subarray(-this.limit - 1);
      appendFileSync(this.path, kept, { mode: 0o600 });
      this.size += kept.length;
    } catch {
      // A failed write, as on a full disk, must not stop the job.
    }
  }

  async read(): Promise<string> {
    const parts = await Promise.all([this.older, this.path].map((path) => readFile(path).catch(undefinedIfGone)));
    const found = parts.filter((part) => part !== undefined);
    if (found.length === 0)
      throw new PerdureError("not_found", `No job named ${this.name} has run here. List the jobs to see their names.`);
    const bytes = Buffer.concat(found);
    return (
      (bytes.length > this.limit ? "[Earlier output was dropped.]\n" : "") + bytes.subarray(-this.limit).toString()
    );
  }
}
