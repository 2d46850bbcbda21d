import { randomUUID } from "node:crypto";
import { type FSWatcher, mkdirSync, renameSync, symlinkSync, watch, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { codeOf, messageOf } from "../../base/errors.js";
import { changesBetween, formatSettings, MAX_SETTINGS_BYTES, parseSettingsSync, withChanges } from "../git/settings.js";
import { atPath, isGone, readReal } from "../snapshots/confined.js";
import { isWithin, toRaw } from "../snapshots/raw-path.js";
import { FORMAT, type Reach, sortChanges } from "./git-config.js";
import { type Entry, entriesOf, identityOf, type Rules, statsOf } from "./rules.js";

export interface GuardHooks {
  report(note: string): void;
  /** What each running sandbox had to keep read-only when it started. */
  mounted(): Map<string, Entry>[];
  /** Ends the sandboxes that did not mount this very file. */
  endOthers(path: string, identity: string): void;
}

/**
 * A mount protects only what exists, and a placeholder would litter a person's directory. So a protected path that
 * appears while the sandbox has processes is moved out of the workspace, and a replaced symlink is put back.
 */
export class Guard {
  private known = new Map<string, Entry>();
  private hadRepository = false;
  private watchers: FSWatcher[] = [];
  private armed = false;
  /** The repository's settings when they were last known to be a person's, or harmless. */
  private settings: Buffer | undefined;
  private takenBack = 0;
  private readonly git: string;
  private readonly config: string;

  constructor(
    private readonly root: string,
    private readonly rules: Rules,
    private readonly keepIn: string,
    private readonly reach: Reach,
    private readonly hooks: GuardHooks,
  ) {
    this.git = join(root, ".git");
    this.config = join(this.git, "config");
  }

  /** Call before a process starts. Returns what has to be mounted read-only. */
  arm(): Map<string, Entry> {
    this.check();
    this.hadRepository = statsOf(this.git)?.isDirectory() ?? false;
    if (this.hadRepository && !statsOf(join(this.git, "hooks"))) {
      this.attempt(this.git, () => atPath(toRaw(join(this.git, "hooks")), (path) => mkdirSync(path)));
    }
    this.known = this.rules.existing();
    if (!this.armed) [this.settings, this.takenBack] = [this.readSettings(), 0];
    if (!this.armed) this.watchers = [this.root, this.git].flatMap((folder) => this.watch(folder));
    this.armed = true;
    return this.known;
  }

  /** Call when the last process has ended. Later changes are a person's, and are left alone. */
  disarm(): void {
    this.check();
    this.armed = false;
    for (const watcher of this.watchers.splice(0)) watcher.close();
  }

  check(): void {
    if (!this.armed) return;
    this.checkPaths();
    if (this.hadRepository) this.checkSettings();
    else if (statsOf(this.git)?.isDirectory()) this.checkNewRepository();
  }

  private watch(folder: string): FSWatcher[] {
    try {
      const watcher = watch(folder, { persistent: false }, (event, name) => {
        if (event === "rename" && name && this.rules.covers(join(folder, name))) this.checkPaths();
        if (this.hadRepository && join(folder, name ?? "") === this.config) this.checkSettings();
      });
      return [watcher.on("error", () => watcher.close())];
    } catch {
      // Without a watcher, the check after each command still runs.
      return [];
    }
  }

  private checkPaths(): void {
    for (const [path, { link }] of this.rules.existing()) {
      const before = this.known.get(path);
      if (before ? before.link === link : this.isInNewRepository(path, link) || this.isOfWorkTree(path)) continue;
      // Only the symlink is moved out. Its target was never a protected path.
      if (!before && link === undefined && !this.rules.covers(path) && !isWithin(this.git, path)) continue;
      this.setAside(path);
    }
    for (const [path, { link }] of this.known) {
      if (link !== undefined && !statsOf(path))
        this.attempt(path, () => atPath(toRaw(path), (at) => symlinkSync(link, at)));
    }
  }

  private isInNewRepository(path: string, link: string | undefined): boolean {
    return !this.hadRepository && link === undefined && ["hooks", "config"].includes(relative(this.git, path));
  }

  /** A work tree outside that has just appeared is a person's, and an empty file is another session's placeholder. */
  private isOfWorkTree(path: string): boolean {
    const folder = dirname(path);
    if (dirname(folder) !== join(this.git, "worktrees")) return false;
    return !this.known.has(join(folder, "gitdir")) || statsOf(path)?.size === 0;
  }

  /** `git init` and `git clone` may make a repository, but not one that runs something. */
  private checkNewRepository(): void {
    const hooks = join(this.git, "hooks");
    for (const { name } of entriesOf(hooks)) if (!name.endsWith(".sample")) this.setAside(join(hooks, name));
    const text = this.readSettings();
    if (!statsOf(this.config) || (text && this.settings?.equals(text))) return;
    const changes = changesBetween([], text ? parseSettingsSync(text) : []);
    const { allowed, refused } = sortChanges(changes, [], this.reach);
    const kept = new Map([...changes].filter(([key]) => allowed.has(key) || FORMAT.test(key)));
    if (changes.size > 0 && refused.every((key) => kept.has(key))) this.settings = text;
    else this.replaceSettings(Buffer.from(formatSettings(withChanges([], kept))));
  }

  /**
   * The kernel drops a mount when its file is replaced from outside, as `git push -u` does. The processes that run
   * then can write the new file, so until they end only harmless changes stay.
   */
  private checkSettings(): void {
    const [known, text, stats] = [this.settings, this.readSettings(), statsOf(this.config)];
    const isExposed = this.hooks.mounted().some((entries) => entries.get(this.config)?.identity !== identityOf(stats));
    if (!isExposed || !known) {
      this.settings = text;
      return;
    }
    // A second name for the file would be a way to write it later.
    const isAlone = stats?.nlink === 1;
    if (isAlone && text?.equals(known)) return;
    const [before, after] = [parseSettingsSync(known), text ? parseSettingsSync(text) : []];
    const { allowed, refused } = sortChanges(changesBetween(before, after), before, this.reach);
    if (isAlone && after.length > 0 && refused.length === 0) {
      this.settings = text;
      return;
    }
    const keepsSome = after.length > 0 && allowed.size > 0;
    this.replaceSettings(keepsSome ? Buffer.from(formatSettings(withChanges(before, allowed))) : known);
    if (++this.takenBack > 1) this.hooks.endOthers(this.config, identityOf(statsOf(this.config)));
  }

  private readSettings(): Buffer | undefined {
    return readReal(toRaw(this.config), MAX_SETTINGS_BYTES);
  }

  private replaceSettings(text: Buffer): void {
    this.settings = text;
    this.setAside(this.config);
    this.attempt(this.config, () => atPath(toRaw(this.config), (path) => writeFileSync(path, text, { flag: "wx" })));
  }

  private setAside(path: string): void {
    const name = `${randomUUID().slice(0, 8)}-${basename(path).slice(0, 50)}`;
    const moveTo = (target: string): void => {
      atPath(toRaw(path), (source) => renameSync(source, target));
      this.hooks.report(`${relative(this.root, path)} is protected, so what was written there was moved to ${target}.`);
    };
    this.attempt(path, () => {
      try {
        mkdirSync(this.keepIn, { recursive: true, mode: 0o700 });
        moveTo(join(this.keepIn, name));
      } catch (error) {
        if (codeOf(error) !== "EXDEV") throw error;
        moveTo(join(this.root, `.perdure-blocked-${name.slice(0, 8)}`));
      }
    });
  }

  private attempt(path: string, change: () => void): void {
    try {
      change();
    } catch (error) {
      if (!isGone(error)) this.hooks.report(`${relative(this.root, path)} could not be protected: ${messageOf(error)}`);
    }
  }
}
