import { type ExecFileOptions, execFile } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { installedVersion, PEER_PACKAGES } from "./install-peers.js";
import type { Figures, Job } from "./jobs.js";
import { filesIn } from "./measure.js";
import type { Sizes } from "./sizes.js";
import { PEERS, ROOT, stage } from "./stage.js";
import type { Order } from "./worker.js";
import { writeCorpus } from "./workload.js";

export type Peer = keyof typeof PEER_PACKAGES;
/** Today's code, or an earlier release of it. */
export type Version = "perdure" | "release";
export type Contender = Version | "floor" | Peer;

/** What a directory holds before a measurement: the job that fills it, and that job's count. */
export type Contents = readonly [job: "history" | "sessions" | "sleepers" | "waiters", count: number];

export interface LabOptions {
  sizes: Sizes;
  peers: readonly Peer[];
  cache: string;
  /** A built checkout of an earlier release. */
  release?: string;
  /** Prepare Perdure's directories anew. */
  fresh: boolean;
}

type Printed = Record<"stdout" | "stderr", string>;

/** A prepared home is kept until one of these changes. */
const STORED_FORMAT = [
  "store/codec.js",
  "store/compression.js",
  "store/dictionary.js",
  "store/sqlite/schema.js",
  "session/format/events.js",
];

/** The program does not outlive this process. */
export function runProgram(program: string, args: string[], options: ExecFileOptions = {}): Promise<Printed> {
  const running = promisify(execFile)(program, args, { ...options, encoding: "utf8" });
  const stop = (): boolean => running.child.kill();
  process.prependOnceListener("exit", stop);
  return running.finally(() => process.off("exit", stop));
}

/** Runs jobs in fresh processes, on copies of prepared directories. */
export class Lab {
  readonly sizes: Sizes;
  readonly peers: readonly Peer[];
  readonly versions: readonly Version[];
  readonly corpus: string;
  /** The copy of the package that is measured. */
  readonly staged: string;
  /** None of the person's settings, keys or instructions. */
  readonly env: NodeJS.ProcessEnv;
  /** A directory for CPU profiles, when they are wanted. */
  profiles: string | undefined;
  private readonly options: LabOptions;
  private readonly refreshed = new Set<string>();

  constructor(options: LabOptions) {
    this.options = options;
    this.sizes = options.sizes;
    this.peers = options.peers;
    fs.mkdirSync(join(options.cache, "prepared"), { recursive: true });
    this.staged = fs.mkdtempSync(join(options.cache, "run-"));
    process.once("exit", () => fs.rmSync(this.staged, { recursive: true, force: true, maxRetries: 5 }));
    this.corpus = join(options.cache, "corpus.json");
    writeCorpus(ROOT, this.corpus);
    stage(this.staged);
    if (options.release) stage(this.packageOf("release"), options.release);
    this.versions = options.release ? ["perdure", "release"] : ["perdure"];
    this.env = { PATH: process.env.PATH, HOME: this.directory(), GIT_CEILING_DIRECTORIES: this.staged };
  }

  get cli(): string {
    return this.cliOf("perdure");
  }

  cliOf(version: Version): string {
    return join(this.packageOf(version), "dist", "bin", "perdure.js");
  }

  /** Node's arguments for a gateway. A profiled one runs unbundled, so that its functions have their files' names. */
  gatewayOf(version: Version): string[] {
    if (!this.profiles || version !== "perdure") return [this.cliOf(version)];
    return ["--cpu-prof", `--cpu-prof-dir=${this.profiles}`, join(this.staged, "dist", "cli", "main.js")];
  }

  /** One of the benchmark's programs, placed so that it imports `version` as `perdure`. */
  program(name: string, version: Version = "perdure"): string {
    return join(this.packageOf(version), "bench", "dist", `${name}.js`);
  }

  /** Empty, and on the cache's disk: a temporary directory may be in memory, where a sync costs nothing. */
  directory(): string {
    return fs.mkdtempSync(join(this.staged, "scratch-"));
  }

  async work<Name extends Job>(who: Contender, job: Name, count: number, directory: string): Promise<Figures<Name>> {
    const adapter = pathToFileURL(this.adapterOf(who));
    const profile = who === "perdure" && this.profiles ? join(this.profiles, `${job}.cpuprofile`) : undefined;
    const { corpus, sizes, env } = this;
    const order: Order = { adapter: adapter.href, job, corpus, directory, count, warmUp: sizes.warmUp, profile };
    const args = ["--no-warnings", this.program("worker"), JSON.stringify(order)];
    const { stdout, stderr } = await runProgram(process.execPath, args, { env, cwd: env.HOME });
    process.stderr.write(stderr);
    return JSON.parse(stdout);
  }

  /** Filled by real work, once. Do not write to it. */
  async prepared(who: Contender, [job, count]: Contents): Promise<string> {
    const kept = join(this.options.cache, "prepared", `${who}-${job}-${count}-${this.versionOf(who)}`);
    const stale = who === "perdure" && this.options.fresh && !this.refreshed.has(kept);
    if (fs.existsSync(kept) && !stale) return kept;
    console.error(`  preparing ${who}: ${job} of ${count.toLocaleString("en")}`);
    const directory = this.directory();
    await this.work(who, job, count, directory);
    fs.rmSync(kept, { recursive: true, force: true });
    fs.renameSync(directory, kept);
    this.refreshed.add(kept);
    return kept;
  }

  /** On disk before it is used, so that no measured sync pays for the copying. */
  async copyOf(who: Contender, contents: Contents | undefined): Promise<string> {
    const copy = join(this.directory(), "home");
    fs.mkdirSync(copy, { mode: 0o700 });
    if (contents) fs.cpSync(await this.prepared(who, contents), copy, { recursive: true });
    for (const file of filesIn(copy)) {
      const descriptor = fs.openSync(file, "r");
      fs.fsyncSync(descriptor);
      fs.closeSync(descriptor);
    }
    return copy;
  }

  async measure<Name extends Job>(who: Contender, job: Name, count: number, on?: Contents): Promise<Figures<Name>> {
    const copy = await this.copyOf(who, on);
    const figures = await this.work(who, job, count, copy);
    fs.rmSync(join(copy, ".."), { recursive: true });
    return figures;
  }

  private packageOf(version: Version): string {
    return version === "perdure" ? this.staged : join(this.staged, "release");
  }

  private adapterOf(who: Contender): string {
    if (who === "perdure" || who === "release") return this.program("contenders/perdure", who);
    return who === "floor" ? this.program("contenders/floor") : join(PEERS, "dist", "peers", `${who}.js`);
  }

  private versionOf(who: Contender): string | undefined {
    if (who === "floor") return "1";
    if (who === "release")
      return JSON.parse(fs.readFileSync(join(this.packageOf(who), "package.json"), "utf8")).version;
    if (who !== "perdure") return installedVersion(PEER_PACKAGES[who]);
    const hash = createHash("sha256");
    for (const path of STORED_FORMAT) hash.update(fs.readFileSync(join(this.staged, "dist", path)));
    return hash.digest("hex").slice(0, 8);
  }
}
