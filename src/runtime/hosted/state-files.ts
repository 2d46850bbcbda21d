import { closeSync, constants, fstatSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import picomatch from "picomatch";
import { PerdureError } from "../../base/errors.js";
import { pause } from "../../base/wait.js";
import { staysInside } from "../../config/hosted-agents.js";
import { secretValues } from "../../config/secrets.js";
import type { HostedAgent } from "../../config/settings.js";
import type { AgentState } from "../../session/format/state.js";
import { type Area, hostPathIn } from "../../workspace/layout.js";
import { entriesOf, statsOf } from "../../workspace/protection/rules.js";
import { makeWay } from "../../workspace/sandbox/furnish.js";
import { atPath } from "../../workspace/snapshots/confined.js";
import { isWithin, toRaw } from "../../workspace/snapshots/raw-path.js";
import type { Uses } from "../services.js";
import { type Piece, storePieces } from "./pieces.js";

// The files in which an agent keeps its sessions. Commands can write there too, so no symlink is followed.

type Saved = AgentState["files"];

interface Stored {
  stamp: string;
  pieces: Piece[];
}

const MOST_FILES = 2000;
const MOST_TRIES = 10;
const LOGIN = /^\.?(auth|credentials?|oauth\w*|tokens?|secrets?|login|mcp-auth)(\.\w+)?$|^\.env$|\.(pem|key)$/i;
const JOURNALS = ["-wal", "-journal"];
const BESIDE_DATABASE = /-(wal|shm|journal)$/;
const SQLITE = "SQLite format 3\0";

function readPlain(path: string, limit: number): Buffer {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const file = atPath(toRaw(path), (at) => openSync(at, flags));
  try {
    const stats = fstatSync(file);
    if (stats.isFile() && stats.size <= limit) return readFileSync(file);
    throw new PerdureError("limit", `${basename(path)} is larger than limits.snapshotFileBytes.`);
  } finally {
    closeSync(file);
  }
}

/** Differs whenever the file or its journal has changed. */
function stampOf(path: string): string {
  const stats = ["", ...JOURNALS].map((suffix) => statsOf(path + suffix));
  return stats.map((each) => each && [each.ino, each.size, each.mtimeMs, each.ctimeMs]).join("/");
}

/** Stars of the same length leave any format valid. */
function blanked(bytes: Buffer, secrets: readonly string[]): Buffer {
  for (const secret of secrets) {
    for (let at = bytes.indexOf(secret); at >= 0; at = bytes.indexOf(secret, at + 1))
      bytes.fill("*", at, at + Buffer.byteLength(secret));
  }
  return bytes;
}

/** Tells whether a folder can hold a match, which spares the walk through an agent's plugins and caches. */
function leadsTo(patterns: readonly string[]): (folder: string) => boolean {
  const starts = patterns.flatMap((pattern) => pattern.split("/").map((_, at, all) => all.slice(0, at + 1).join("/")));
  return picomatch(starts, { dot: true });
}

export class StateFiles {
  readonly #isKept: (path: string) => boolean;
  readonly #isOnTheWay: (folder: string) => boolean;
  #known = new Map<string, Stored>();

  /** `areas` are the agent's `$HOME`, and then the folders that are mounted in it. */
  constructor(
    private readonly services: Uses<"settings" | "blobs">,
    private readonly hosted: HostedAgent,
    private readonly areas: readonly Area[],
  ) {
    const matches = hosted.keep ? picomatch([...hosted.keep], { dot: true }) : () => true;
    this.#isKept = (path) =>
      staysInside(path) &&
      hosted.state.some((state) => isWithin(`/${state}`, `/${path}`)) &&
      !LOGIN.test(basename(path)) &&
      matches(path);
    this.#isOnTheWay = hosted.keep ? leadsTo([...hosted.keep, ...(hosted.rebuilt ?? [])]) : () => true;
  }

  get home(): string {
    return this.areas[0]?.path ?? "";
  }

  async save(): Promise<Saved> {
    const paths = this.#list().filter((path) => this.#isKept(path) && !BESIDE_DATABASE.test(path));
    if (paths.length > MOST_FILES)
      throw new PerdureError("limit", `Its state holds more than ${MOST_FILES} files. Name narrower paths.`);
    const stored = await Promise.all(paths.map(async (path) => [path, await this.#store(path)] as const));
    this.#known = new Map(stored);
    return stored.map(([path, { pieces }]) => ({ path, blobs: pieces.map(({ blob }) => blob) }));
  }

  /** Only while the agent is not running. A bundle can name any path, so each is checked again. */
  async restore(saved: Saved): Promise<void> {
    this.#known.clear();
    const isRebuilt = picomatch([...(this.hosted.rebuilt ?? [])], { dot: true });
    for (const path of this.#list().filter((path) => this.#isKept(path) || isRebuilt(path))) {
      for (const suffix of ["", "-shm", ...JOURNALS])
        atPath(toRaw(this.#place(path).path + suffix), (at) => rmSync(at, { force: true }));
    }
    for (const state of this.hosted.state) {
      const { path, area } = this.#place(state);
      mkdirSync(area.source, { recursive: true, mode: 0o700 });
      if (path !== area.source && !/.\.\w+$/.test(basename(state))) makeWay(area.source, path, "folder");
    }
    for (const file of saved.filter(({ path }) => this.#isKept(path))) {
      const parts = await Promise.all(file.blobs.map((blob) => this.services.blobs.get(blob)));
      const { path, area } = this.#place(file.path);
      makeWay(area.source, path, "file");
      atPath(toRaw(path), (at) => writeFileSync(at, Buffer.concat(parts), { flag: "wx", mode: 0o600 }));
      const pieces = file.blobs.map((blob, at) => ({ blob, size: parts[at]?.length ?? 0 }));
      this.#known.set(file.path, { stamp: "", pieces });
    }
  }

  #place(path: string): { path: string; area: Area } {
    const place = hostPathIn(this.areas, join(this.home, path));
    if (!place) throw new Error(`${path} is not under the agent's home.`);
    return place;
  }

  #list(): string[] {
    const walk = (path: string): string[] =>
      entriesOf(this.#place(path).path).flatMap((entry) => {
        const inner = join(path, entry.name);
        return entry.isDirectory() && this.#isOnTheWay(inner) ? walk(inner) : entry.isFile() ? [inner] : [];
      });
    const found = this.hosted.state.flatMap((state) => {
      const stats = statsOf(this.#place(state).path);
      return stats?.isDirectory() ? walk(state) : stats?.isFile() ? [state] : [];
    });
    return [...new Set(found)].sort();
  }

  /** A database and its journal agree only if neither changed while they were read. */
  async #store(name: string): Promise<Stored> {
    const { settings, blobs } = this.services;
    const { path } = this.#place(name);
    const read = (suffix: string): Buffer => readPlain(path + suffix, settings.limits.snapshotFileBytes);
    for (let tries = 1; tries <= MOST_TRIES; tries++) {
      const stamp = stampOf(path);
      const known = this.#known.get(name);
      if (known?.stamp === stamp) return known;
      let bytes = read("");
      const isDatabase = bytes.toString("latin1", 0, SQLITE.length) === SQLITE;
      const journals = JOURNALS.filter((suffix) => isDatabase && statsOf(path + suffix));
      const files = new Map([["", bytes], ...journals.map((suffix) => [suffix, read(suffix)] as const)]);
      if (stampOf(path) !== stamp) {
        await pause(5 * tries);
        continue;
      }
      const secrets = secretValues(settings);
      if (isDatabase) bytes = (await import("./sqlite-copy.js")).settledCopy(files, secrets);
      return { stamp, pieces: await storePieces(blobs, blanked(bytes, secrets), known?.pieces ?? []) };
    }
    throw new PerdureError("conflict", `${name} kept changing while it was read.`);
  }
}
