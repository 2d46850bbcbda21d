import { constants, existsSync, realpathSync } from "node:fs";
import { chmod, copyFile, lstat, mkdir, readdir, readlink, rename, symlink, utimes } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { codeOf, messageOf, PerdureError } from "../../base/errors.js";
import { syncPath } from "../../base/files.js";
import { SIGN_INS_FOLDER } from "../../config/mcp-sign-ins.js";
import type { Settings } from "../../config/settings.js";
import { KEYS_FILE } from "../../config/stored-keys.js";
import { withoutGc } from "../../runtime/log/gc-hold.js";
import { GC_KINDS } from "../../runtime/log/gc-records.js";
import { decodeEntry, type EntryRow } from "../../store/codec.js";
import { directoryBlobs } from "../../store/directory-blobs.js";
import { createPrivateFile, databasePath, PRIVATE_DIRECTORY } from "../../store/home.js";
import { Reserve } from "../../store/reserve.js";
import { ENTRY_COLUMNS } from "../../store/sqlite/entry-rows.js";
import { explain } from "../../store/sqlite/errors.js";
import { openSqliteStore } from "../../store/sqlite/index.js";
import { openSqliteFile } from "../../store/sqlite/open-file.js";
import { isTemporary, namesIn } from "../../workspace/snapshots/durable.js";
import { HANDED_KEYS_FOLDER } from "../../workspace/snapshots/handed-keys.js";
import { References } from "../shared/references.js";

/** What belongs to running processes, by its path in the home. */
const TRANSIENT = /^(perdure\.db(-\w+)?|holders|reserve|transfers|gateway\.json.*|snapshots\/collecting)$/;
/** Tokens and keys of MCP servers. */
const MCP_SECRETS = new RegExp(`^(${SIGN_INS_FOLDER}|sandboxes/[^/]+/mcp-servers\\.json)$`);
/** A hosted agent's key is in the script that started it, and in its own folder, whose sessions are among the blobs. */
const AGENT_SECRETS = /^sandboxes\/[^/]+\/(control|private-home|private\/\.[^/]+)$/;
const WORKING_FILES = /^(workspaces|sandboxes|homes)\//;
const PACKS = /^snapshots\/stores\/[^/]+\/objects\/pack$/;
const AT_ONCE = 16;

const POSTGRES_BACKUP =
  "The sessions are in PostgreSQL, so back them up with pg_dump, and then copy the blobs and each node's home. See docs/backup.md.";

export interface Backup {
  directory: string;
  sessions: number;
  bytes: number;
  warnings: string[];
}

function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realPathOf(dirname(path)), basename(path));
}

async function checkTarget(home: string, directory: string): Promise<void> {
  if (!/^\.\.(\/|$)/.test(relative(realPathOf(home), realPathOf(directory)))) {
    throw new PerdureError("invalid", `${directory} is inside the home. Choose a directory elsewhere.`);
  }
  const names = await readdir(directory).catch((error: unknown) => (codeOf(error) === "ENOENT" ? [] : undefined));
  if (names?.every((name) => name === "lost+found")) return;
  throw new PerdureError("invalid", `${directory} is not an empty directory. Choose a new one for each backup.`);
}

/** One read transaction, so writers go on and the copy is of one moment. Returns what it refers to. */
function copyDatabase(home: string, file: string, backup: Backup): References {
  const references = new References();
  createPrivateFile(file);
  const source = openSqliteFile(databasePath(home), { timeout: 60_000 });
  try {
    source.prepare("VACUUM INTO ?").run(file);
  } catch (error) {
    throw explain(error, codeOf(error) === "SQLITE_FULL" ? file : source.name);
  } finally {
    source.close();
  }
  const copy = openSqliteFile(file);
  try {
    for (const kind of GC_KINDS) copy.prepare("DELETE FROM records WHERE kind = ?").run(kind);
    backup.sessions = copy.prepare("SELECT count(id) FROM sessions").pluck().get() as number;
    const rows = copy.prepare(`SELECT id, ${ENTRY_COLUMNS} FROM entries LEFT JOIN sessions ON log = place >> 32`);
    for (const row of rows.iterate() as Iterable<EntryRow & { id: string | null }>) {
      const session = row.id ?? "a fork's history";
      try {
        references.note(decodeEntry(row, session), session);
      } catch (error) {
        backup.warnings.push(messageOf(error));
      }
    }
  } finally {
    copy.close();
  }
  return references;
}

/** Follows no link. What goes away meanwhile, and pipes and sockets, are passed over. */
async function copyPath(home: string, path: string, backup: Backup): Promise<void> {
  const [from, to] = [join(home, path), join(backup.directory, path)];
  if (
    TRANSIENT.test(path) ||
    path.startsWith(KEYS_FILE) ||
    path === HANDED_KEYS_FOLDER ||
    MCP_SECRETS.test(path) ||
    AGENT_SECRETS.test(path) ||
    (isTemporary(basename(path)) && !WORKING_FILES.test(dirname(path)))
  )
    return;
  try {
    const stats = await lstat(from);
    if (stats.isSymbolicLink()) await symlink(await readlink(from), to);
    else if (stats.isFile()) {
      await copyFile(from, to, constants.COPYFILE_FICLONE);
      await utimes(to, stats.atime, stats.mtime);
      await syncPath(to);
      backup.bytes += stats.size;
    } else if (stats.isDirectory()) {
      await mkdir(to, { mode: PRIVATE_DIRECTORY });
      await copyChildren(home, path, backup);
      await syncPath(to);
      await chmod(to, stats.mode);
    }
  } catch (error) {
    if (codeOf(error) === "EACCES") backup.warnings.push(`${from} can't be read, so it is not in the backup.`);
    else if (codeOf(error) !== "ENOENT") throw error;
    else if (path.includes("\uFFFD"))
      backup.warnings.push(`The name of ${from} is not UTF-8, so it is not in the backup.`);
  }
}

async function copyChildren(home: string, path: string, backup: Backup, done = new Set<string>()): Promise<void> {
  const entries = (await readdir(join(home, path), { withFileTypes: true })).filter(({ name }) => !done.has(name));
  const files = entries.filter((entry) => !entry.isDirectory());
  for (let at = 0; at < files.length; at += AT_ONCE) {
    await Promise.all(files.slice(at, at + AT_ONCE).map(({ name }) => copyPath(home, join(path, name), backup)));
  }
  // Sorted, so that a store's `pack` comes after the loose objects that may be moved into it meanwhile.
  const folders = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  for (const name of folders.sort()) await copyPath(home, join(path, name), backup);
  // A pack that went away was merged into a new one.
  if (entries.length > 0 && PACKS.test(path))
    await copyChildren(home, path, backup, new Set([...done, ...entries.map(({ name }) => name)]));
}

/** Blobs and snapshots are written before the entries that name them, so copying them after the database misses none. */
async function copyHome(settings: Settings, backup: Backup): Promise<void> {
  const { home, blobUrl } = settings;
  const { directory, warnings } = backup;
  const draft = `${databasePath(directory)}.unfinished`;
  const references = copyDatabase(home, draft, backup);
  await copyChildren(home, "", backup);
  const blobs = directoryBlobs(join(directory, "blobs"));
  if (blobUrl)
    warnings.push("The blobs are outside the home (PERDURE_BLOB_URL), so they are not in the backup. Copy them now.");
  else warnings.push(...(await references.missingBlobs(blobs)));
  warnings.push(...(await references.missingSnapshots({ ...settings, home: directory }, blobs)));
  for (const name of await namesIn(directory)) {
    if ((await lstat(join(directory, name))).isSymbolicLink())
      warnings.push(`${join(home, name)} is a link. What it points at is not in the backup.`);
  }
  backup.bytes += (await lstat(draft)).size;
  await syncPath(draft);
  await rename(draft, databasePath(directory));
  await syncPath(directory);
}

/** Makes `target` a home of its own. It has a perdure.db only once it is whole. */
export async function backUp(
  settings: Settings,
  target: string,
  warn: (message: string) => void = () => {},
): Promise<Backup> {
  const { home } = settings;
  const directory = resolve(target);
  if (settings.databaseUrl) throw new PerdureError("invalid", POSTGRES_BACKUP);
  if (!existsSync(databasePath(home)))
    throw new PerdureError("invalid", `${home} has no database, so there is nothing to back up.`);
  await checkTarget(home, directory);
  const backup: Backup = { directory, sessions: 0, bytes: 0, warnings: [] };
  const reserve = new Reserve(home);
  const store = await openSqliteStore(home, { reserve, warn });
  try {
    await mkdir(directory, { recursive: true });
    await chmod(directory, PRIVATE_DIRECTORY);
    await reserve.use(() => withoutGc(store, warn, () => copyHome(settings, backup)));
    return backup;
  } finally {
    await store.close();
  }
}
