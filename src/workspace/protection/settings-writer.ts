import {
  closeSync,
  constants,
  fsyncSync,
  ftruncateSync,
  openSync,
  renameSync,
  rmSync,
  watch,
  writeFileSync,
} from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, messageOf } from "../../base/errors.js";
import { runGit } from "../../base/git.js";
import { Lock } from "../../base/lock.js";
import { changesBetween, type GitSetting, MAX_SETTINGS_BYTES, parseSettings, withChanges } from "../git/settings.js";
import { realOf } from "../layout.js";
import { atPath, readReal } from "../snapshots/confined.js";
import { withScratch } from "../snapshots/durable.js";
import { toRaw } from "../snapshots/raw-path.js";
import { ADDRESS, lacksRemote, type Reach, remotesIn, sortChanges } from "./git-config.js";

const MAX_CHANGES = 100;

/**
 * Writes a repository's settings for the sandbox's `git`, which can only read them. A request is `ID.before` and
 * `ID.after`, then `ID.ask`. `ID.answer` is empty, or says why nothing was written. Any command can make a request.
 */
export class SettingsWriter {
  private readonly lock = new Lock();
  /** The remotes that commands added. Only these may be changed, so that an allowed `git push` goes where it did. */
  private readonly added = new Set<string>();

  constructor(private readonly scratch: string) {}

  /** Answers requests in `inbox` until the returned function is called. */
  serve(inbox: string, config: string, reach: Reach): () => void {
    const folder = realOf(inbox) ?? inbox;
    try {
      const watcher = watch(folder, { persistent: false }, (event, name) => {
        const id = event === "rename" ? /^(\w{1,40})\.ask$/.exec(name ?? "")?.[1] : undefined;
        if (id) this.lock.run(() => this.answer(join(folder, id), config, reach)).catch(() => undefined);
      });
      watcher.on("error", () => watcher.close());
      return () => watcher.close();
    } catch {
      // Without a watcher, a request gets no answer, and its git says so.
      return () => {};
    }
  }

  private async answer(request: string, config: string, reach: Reach): Promise<void> {
    rmSync(`${request}.ask`);
    const answer = await this.write(request, config, reach).then(() => "", messageOf);
    writeFileSync(`${request}.draft`, answer, { flag: "wx" });
    renameSync(`${request}.draft`, `${request}.answer`);
  }

  private async write(request: string, config: string, reach: Reach): Promise<void> {
    const before = await parseSettings(contentOf(`${request}.before`));
    const changes = changesBetween(before, await parseSettings(contentOf(`${request}.after`)));
    if (changes.size === 0) return;
    if (changes.size > MAX_CHANGES) throw new Error(`more than ${MAX_CHANGES} of them changed at once`);
    const text = contentOf(config);
    const current = await parseSettings(text);
    this.check(changes, current, reach);
    overwrite(config, text, await this.edit(text, changes));
    const had = remotesIn(current);
    for (const name of remotesIn(withChanges(current, changes))) if (!had.has(name)) this.added.add(name);
  }

  private check(changes: Map<string, string[]>, current: GitSetting[], reach: Reach): void {
    const [refused] = sortChanges(changes, current, reach).refused;
    if (refused) throw new Error(`${refused} could make git run a program outside the sandbox`);
    const had = remotesIn(current);
    for (const key of changes.keys()) {
      const name = ADDRESS.exec(key)?.[1] ?? "";
      if (had.has(name) && !this.added.has(name)) throw new Error(`the remote ${name} is the user's`);
    }
    const next = withChanges(current, changes);
    const left = remotesIn(next);
    const orphan = next.find((setting) => had.has(setting.value) && lacksRemote(setting, left));
    if (orphan) throw new Error(`${orphan.key} still names the remote ${orphan.value}`);
  }

  /** Git edits a copy, so comments and order stay. */
  private edit(text: Buffer, changes: Map<string, string[]>): Promise<Buffer> {
    return withScratch(this.scratch, async (cwd) => {
      const copy = join(cwd, "config");
      const options = { cwd: "/", accept: (code: number) => code === 5 };
      await writeFile(copy, text);
      for (const [key, values] of changes) {
        await runGit(["config", "--file", copy, "--unset-all", "--", key], options);
        for (const value of values.slice(0, MAX_CHANGES))
          await runGit(["config", "--file", copy, "--add", "--", key, value], { cwd: "/" });
      }
      return readFile(copy);
    });
  }
}

function contentOf(path: string): Buffer {
  const bytes = readReal(toRaw(path), MAX_SETTINGS_BYTES);
  if (!bytes) throw new Error("their file is too large, or is not a plain file");
  return bytes;
}

/** Holds git's own lock, and writes in place: replacing the file would drop its read-only mount in every sandbox. */
function overwrite(config: string, expected: Buffer, text: Buffer): void {
  if (text.length > MAX_SETTINGS_BYTES) throw new Error("their file would be too large");
  const lock = toRaw(`${config}.lock`);
  try {
    atPath(lock, (path) => writeFileSync(path, "", { flag: "wx" }));
  } catch (error) {
    throw codeOf(error) === "EEXIST" ? new Error("another git holds config.lock") : error;
  }
  try {
    if (!contentOf(config).equals(expected)) throw new Error("they changed meanwhile");
    const fd = atPath(toRaw(config), (path) => openSync(path, constants.O_WRONLY | constants.O_NOFOLLOW));
    try {
      // Padded, so that the file is valid before it is cut as well.
      writeFileSync(fd, Buffer.concat([text, Buffer.alloc(Math.max(expected.length - text.length, 0), "\n")]));
      ftruncateSync(fd, text.length);
      fsyncSync(fd);
    } finally {
      closeSync(fd);
    }
  } finally {
    atPath(lock, (path) => rmSync(path, { force: true }));
  }
}
