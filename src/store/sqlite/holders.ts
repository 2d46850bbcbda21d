import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Database } from "better-sqlite3";
import { createPrivateFile, PRIVATE_DIRECTORY } from "../home.js";
import { isBusy } from "./errors.js";
import { openSqliteFile } from "./open-file.js";

/** A younger file may belong to a process that is about to lock it. */
const SWEEP_AFTER_MS = 60_000;

/**
 * A holder is alive while it has the lock on its file. The kernel drops that when the process ends, however it ends,
 * and keeps it through a suspend. Node has no file locks, so each file is an empty SQLite database.
 */
export class Holders {
  /** It begins with the process id, since a full disk has no room for that in the file. */
  readonly self: string = `${process.pid}-${randomUUID()}`;
  private readonly directory: string;
  private lock: Database | undefined;

  constructor(home: string) {
    this.directory = join(home, "holders");
  }

  /** Must come before `self` is stored anywhere. */
  enter(): void {
    if (this.lock) return;
    mkdirSync(this.directory, { recursive: true, mode: PRIVATE_DIRECTORY });
    this.sweep();
    const file = join(this.directory, this.self);
    createPrivateFile(file);
    this.lock = openSqliteFile(file).exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  }

  isAlive(holder: string | null): boolean {
    if (holder === null || holder === this.self) return holder !== null;
    const file = join(this.directory, holder);
    let probe: Database | undefined;
    try {
      // Only a shared lock, so that two processes that ask at once don't take each other for the holder.
      probe = openSqliteFile(file, { readonly: true, timeout: 0 });
      probe.pragma("schema_version");
      return false;
    } catch (error) {
      if (isBusy(error)) return true;
      if (existsSync(file)) throw error;
      return false;
    } finally {
      probe?.close();
    }
  }

  /** Undefined when it is dead. */
  describe(holder: string): string | undefined {
    if (!this.isAlive(holder)) return undefined;
    const pid = /^(\d+)-.{36}$/.exec(holder)?.[1];
    return pid ? `process ${pid}` : "another process";
  }

  leave(): void {
    if (!this.lock) return;
    this.lock.close();
    this.lock = undefined;
    rmSync(join(this.directory, this.self), { force: true });
  }

  private sweep(): void {
    for (const holder of readdirSync(this.directory)) {
      const file = join(this.directory, holder);
      const found = statSync(file, { throwIfNoEntry: false });
      const abandoned = found?.isFile() && found.size === 0 && Date.now() - found.mtimeMs > SWEEP_AFTER_MS;
      if (abandoned && !this.isAlive(holder)) rmSync(file, { force: true });
    }
  }
}
