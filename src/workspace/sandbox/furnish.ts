// Puts what comes from the user's home into a private one. Commands of other sessions may be changing that home
// meanwhile, so every path in it is opened through its folder, and no symlink is followed.
import { mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { codeOf } from "../../base/errors.js";
import { tryParseJson } from "../../base/json.js";
import { type Area, foldersBetween, hostPathIn } from "../layout.js";
import { entriesOf, statsOf } from "../protection/rules.js";
import { atPath, ifReachable, isOutOfReach, readLink } from "../snapshots/confined.js";
import { temporaryName } from "../snapshots/durable.js";
import { toRaw } from "../snapshots/raw-path.js";

/** Where the user's folders of programs are mounted when commands must be able to install into their like. */
export const USER_MIRROR = "/run/perdure/user";
/** Each entry of these is linked into the private home, by its path in the user's. */
export const LINKED = [".local/bin", ".local/lib", ".local/share/pnpm", ".cargo/bin", "go/bin", ".cache/node/corepack"];
/** Folders in those that installers add to. */
const OPENED =
  /\/(lib\/(node_modules(\/@[^/]+)?|python[^/]*(\/site-packages)?)|pnpm\/\.tools(\/[^/]+)?|corepack\/v1(\/[^/]+)?)$/;
const NOT_LINKED = /\/(pnpm\/store|corepack\/lastKnownGood\.json)$/;

const Written = z.record(z.string(), z.string());

function change(path: string, use: (anchored: string | Buffer) => void): void {
  try {
    atPath(toRaw(path), use);
  } catch (error) {
    if (!isOutOfReach(error) && codeOf(error) !== "EEXIST") throw error;
  }
}

/** Makes the way to `path`, and takes away what is there unless it is of this kind. A folder is only moved aside. */
export function makeWay(top: string, path: string, kind: "file" | "folder"): void {
  for (const step of [...foldersBetween(top, path), path]) {
    const stats = statsOf(step);
    const isFile = step === path && kind === "file";
    if (isFile ? stats?.isFile() : stats?.isDirectory()) continue;
    if (stats?.isDirectory()) change(step, (at) => renameSync(at, `${at}.moved-${Date.now()}`));
    else if (stats) change(step, (at) => rmSync(at, { force: true }));
    if (!isFile) change(step, (at) => mkdirSync(at));
  }
}

export class Furnisher {
  /** `home` is the private home as commands see it, and `areas` say where its parts really are on the host. */
  constructor(
    readonly home: string,
    private readonly areas: readonly Area[],
  ) {}

  /** A command's edit of one of `files` lasts until the user's changes. `record` keeps what was last written. */
  write(files: Record<string, string>, record: string): void {
    const known = ifReachable(() => readFileSync(record, "utf8"));
    const before = tryParseJson(known ?? "", Written) ?? {};
    for (const name of Object.keys({ ...before, ...files })) {
      const [text, { path, top }] = [files[name], this.placeOf(name)];
      if (text === before[name] && statsOf(path)) continue;
      if (text !== undefined) makeWay(top, path, "file");
      change(path, (at) => {
        if (text === undefined) return statsOf(path)?.isFile() ? rmSync(at, { force: true }) : undefined;
        const draft = join(dirname(at.toString()), temporaryName());
        writeFileSync(draft, text, { flag: "wx" });
        renameSync(draft, at);
      });
    }
    if (JSON.stringify(files) !== known) writeFileSync(record, JSON.stringify(files), { mode: 0o600 });
  }

  /** Links each entry of the user's folder `name`, unless a command has put its own there. */
  link(user: string, name: string, shownAt: string = USER_MIRROR): void {
    const { path, top } = this.placeOf(name);
    makeWay(top, path, "folder");
    const theirs = new Map(entriesOf(join(user, name)).map((entry) => [entry.name, entry]));
    const ours = new Map(entriesOf(path).map((entry) => [entry.name, entry]));
    for (const entry of ours.values()) {
      const link = join(path, entry.name);
      const target = entry.isSymbolicLink() ? readLink(toRaw(link))?.toString() : undefined;
      // Another kind of sandbox may have made the link.
      const base = [USER_MIRROR, user].find((folder) => target === join(folder, name, entry.name));
      if (base === undefined || (base === shownAt && theirs.has(entry.name))) continue;
      change(link, (at) => rmSync(at, { force: true }));
      ours.delete(entry.name);
    }
    for (const entry of theirs.values()) {
      const inner = join(name, entry.name);
      if (entry.isDirectory() && OPENED.test(inner)) this.link(user, inner, shownAt);
      else if (!ours.has(entry.name) && !NOT_LINKED.test(inner))
        change(join(path, entry.name), (at) => symlinkSync(join(shownAt, inner), at));
    }
  }

  /** For a sandbox that can't mount the user's `name` at its place in the private home. */
  point(name: string, target: string): void {
    const { path, top } = this.placeOf(name);
    if (dirname(path) !== top) makeWay(top, dirname(path), "folder");
    change(path, (at) => symlinkSync(target, at));
  }

  private placeOf(name: string): { path: string; top: string } {
    const place = hostPathIn(this.areas, join(this.home, name));
    if (!place) throw new Error(`${this.home} is not among the sandbox's own folders.`);
    return { path: place.path, top: place.area.source };
  }
}
