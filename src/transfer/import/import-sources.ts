import type { Session } from "../../api/views.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { currentView } from "../../runtime/operations/view.js";
import { sum } from "../../session/context/tokens.js";
import { isBundle } from "../bundle/archive.js";
import { importBundle } from "../bundle/import-bundle.js";
import { isSourceError } from "../shared/helpers.js";
import { importTranscript } from "../transcripts/import-transcript.js";
import type { Source } from "./sources.js";

export interface ImportOptions {
  /** Turn on a bundle's shell state, services and schedules. */
  trust?: boolean;
  /** Where imported transcripts work. */
  cwd?: string;
  onProgress?(share: number): void;
}

export interface ImportResult {
  /** By id, whether anything was added to each session. */
  sessions: Map<string, boolean>;
  /** The same sessions, as they are after the import. */
  views: Session[];
  /** Why each named file that could not be imported was not. */
  failures: PerdureError[];
}

async function importOne(
  engine: Engine,
  { path, bytes, named }: Source,
  options: ImportOptions,
): Promise<{ id: string; changed: boolean } | undefined> {
  if (await isBundle(path)) return importBundle(engine, path, options.trust ?? false);
  const imported = await importTranscript(engine, path, { ...options, bytes });
  if (typeof imported !== "string") return { id: imported.header.id, changed: imported.added > 0 };
  // The tools leave a file for every session that was opened, even if nothing was said.
  if (!named && (imported === "no messages" || bytes === 0)) return undefined;
  const unknown = "is not a Claude Code, Codex or pi transcript, nor a Perdure bundle";
  const problem = imported === "no messages" ? "holds no messages" : bytes === 0 ? "is empty" : unknown;
  throw new PerdureError("invalid", `${path} ${problem}. Nothing was imported from it.`);
}

/** One file that can't be read costs only itself. */
export function importSources(
  engine: Engine,
  sources: readonly Source[],
  options: ImportOptions = {},
): Promise<ImportResult> {
  const importing = engine.gcHold.during(async () => {
    await engine.gcHold.announce();
    const result: ImportResult = { sessions: new Map(), views: [], failures: [] };
    const total = sum(sources, ({ bytes }) => bytes) || 1;
    let done = 0;
    for (const source of sources) {
      const onProgress = (share: number): void => options.onProgress?.((done + share * source.bytes) / total);
      try {
        const { id, changed } = (await importOne(engine, source, { ...options, onProgress })) ?? {};
        if (id) result.sessions.set(id, changed || (result.sessions.get(id) ?? false));
      } catch (error) {
        if (!isSourceError(error)) throw error;
        const failure =
          error instanceof PerdureError
            ? error
            : new PerdureError("invalid", `Can't read ${source.path}: ${messageOf(error)}`);
        if (source.named) result.failures.push(failure);
        else engine.warn(failure.message);
      }
      onProgress(1);
      done += source.bytes;
    }
    return { ...result, views: await Promise.all([...result.sessions.keys()].map((id) => currentView(engine, id))) };
  });
  return importing.finally(() => engine.gcHold.release());
}
