import { existsSync } from "node:fs";
import { codeOf, messageOf, PerdureError } from "../../base/errors.js";
import type { Settings } from "../../config/settings.js";
import { everyHeader } from "../../runtime/operations/find.js";
import { openBlobs, openStorage } from "../../runtime/storage.js";
import type { Header } from "../../session/format/state.js";
import type { Blobs } from "../../store/blobs.js";
import { damaged } from "../../store/errors.js";
import { databasePath } from "../../store/home.js";
import { Reserve } from "../../store/reserve.js";
import { explain } from "../../store/sqlite/errors.js";
import { openSqliteFile } from "../../store/sqlite/open-file.js";
import { quote } from "../../workspace/shell/script.js";
import { entriesOf } from "../shared/helpers.js";
import { References } from "../shared/references.js";
import { type Check, failed, ok, someOf } from "./check.js";
import {
  agrees,
  derive,
  exists,
  foldNext,
  isSameHeader,
  resetIndex,
  rewrite,
  sessionIds,
  withConnection,
} from "./projections.js";
import { salvage } from "./salvage.js";

const NAME = "store";
const REPAIR = "Run `perdure doctor --repair`, or restore a backup.";
const POSTGRES_REPAIR = "--repair works on SQLite only. Restore a pg_dump, or delete the sessions that are named.";

interface Findings {
  sessions: number;
  /** What can't be read. */
  damage: string[];
  /** The sessions whose projections are not what their logs give. */
  stale: string[];
  references: References;
}

function isDamage(error: unknown): boolean {
  return error instanceof PerdureError
    ? error.code === "damaged"
    : /^SQLITE_(CORRUPT|NOTADB|ERROR)/.test(codeOf(error) ?? "");
}

async function notingDamage(findings: Findings, look: () => Promise<void>): Promise<void> {
  await look().catch((error: unknown) => {
    if (!isDamage(error)) throw error;
    const withoutAdvice = messageOf(error).replace(/ Run `perdure doctor.*/, "");
    findings.damage.push(withoutAdvice.replace(/\.?$/, "."));
  });
}

/** Read-only, so that not even a checkpoint changes a damaged file. */
function checkPages(path: string): void {
  const db = openSqliteFile(path, { readonly: true, timeout: 60_000 });
  try {
    if (db.pragma("integrity_check(1)", { simple: true }) !== "ok") throw damaged(`The database ${path}`);
  } finally {
    db.close();
  }
}

async function inspectSqlite(path: string, findings: Findings): Promise<void> {
  try {
    checkPages(path);
  } catch (error) {
    throw explain(error, path);
  }
  await withConnection(path, async (connection) => {
    for (const session of await connection.run(() => sessionIds(connection))) {
      const inspect = (): void => {
        if (!exists(connection, session)) return;
        findings.sessions++;
        const derived = derive(connection, session, (entry) => findings.references.note(entry, session));
        if (!agrees(connection, derived)) findings.stale.push(session);
      };
      await notingDamage(findings, () => connection.read(inspect));
    }
  });
}

async function inspectPostgres(settings: Settings, findings: Findings): Promise<void> {
  const { store } = await openStorage({ settings, warn: () => {} });
  const inspect = async (stored: Header): Promise<void> => {
    let header: Header | undefined;
    for await (const entry of entriesOf(store, stored)) {
      header = foldNext(header, entry, stored.id);
      findings.references.note(entry, stored.id);
    }
    if (!header || !isSameHeader(JSON.stringify(stored), header)) findings.stale.push(stored.id);
  };
  try {
    for await (const header of everyHeader({ store }, { scope: "all" })) {
      findings.sessions++;
      await notingDamage(findings, () => inspect(header));
    }
  } finally {
    await store.close();
  }
}

async function rebuildInPlace(path: string, stale: readonly string[]): Promise<void> {
  await withConnection(path, async (connection) => {
    for (const session of stale) {
      await connection.write(() => exists(connection, session) && rewrite(connection, derive(connection, session)));
    }
    await connection.write(() => resetIndex(connection));
  });
}

async function salvaged(settings: Settings, damage: readonly string[]): Promise<Check> {
  const { file, sessions, losses } = await salvage(settings);
  const swap = `cd ${quote(settings.home)} && mv perdure.db* "$(mktemp -d damaged-XXXX)" && mv ${quote(file)} perdure.db`;
  const found = [someOf(damage), `Sessions saved in ${file}: ${sessions}. The original is unchanged.`, ...losses];
  return failed(NAME, found.join("\n"), `To use them, stop every Perdure process and run:\n${swap}`);
}

async function checkContents(settings: Settings, blobs: Blobs, references: References): Promise<Check> {
  const problems = [...(await references.missingBlobs(blobs)), ...(await references.missingSnapshots(settings, blobs))];
  if (problems.length === 0) return ok("contents", "every blob and snapshot that a log names is there");
  const fix = `Copy them back from a backup's blobs and snapshots folders, or delete those sessions. Their messages can still be read.`;
  return failed("contents", someOf(problems), fix);
}

async function verdict(settings: Settings, { sessions, damage, stale }: Findings, repair: boolean): Promise<Check> {
  const problems = [
    ...damage,
    ...stale.map((session) => `What is kept beside the log of ${session} does not agree with it.`),
  ];
  const checked = `${sessions} ${sessions === 1 ? "session" : "sessions"}`;
  if (settings.databaseUrl) {
    return problems.length > 0
      ? failed(NAME, someOf(problems), POSTGRES_REPAIR)
      : ok(NAME, `${checked} in PostgreSQL, whole${repair ? "; --repair changes nothing there" : ""}`);
  }
  if (!repair) return problems.length > 0 ? failed(NAME, someOf(problems), REPAIR) : ok(NAME, `${checked}, whole`);
  if (damage.length > 0) return salvaged(settings, damage);
  await rebuildInPlace(databasePath(settings.home), stale);
  return ok(NAME, `${checked}, whole; rebuilt the search index, and the projections of ${stale.length}`);
}

/** Reads every log, blob and snapshot. It can run beside a gateway. */
export async function checkStore(settings: Settings, repair: boolean): Promise<Check[]> {
  const path = databasePath(settings.home);
  if (!settings.databaseUrl && !existsSync(path)) return [ok(NAME, "no sessions yet")];
  const findings: Findings = { sessions: 0, damage: [], stale: [], references: new References() };
  try {
    await notingDamage(findings, () =>
      settings.databaseUrl
        ? inspectPostgres(settings, findings)
        : new Reserve(settings.home).use(() => inspectSqlite(path, findings)),
    );
    const store = await verdict(settings, findings, repair);
    if (findings.damage.length > 0) return [store];
    return [store, await checkContents(settings, await openBlobs(settings), findings.references)];
  } catch (error) {
    if (!(error instanceof PerdureError)) throw error;
    return [failed(NAME, "It can't be checked.", error.message)];
  }
}
