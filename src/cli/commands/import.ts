import { resolve } from "node:path";
import type { Command } from "commander";
import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Settings } from "../../config/settings.js";
import { sum } from "../../session/context/tokens.js";
import { importSources } from "../../transfer/import/import-sources.js";
import { type Source, sourcesAt, usualFolders } from "../../transfer/import/sources.js";
import { identifyProject } from "../../workspace/project.js";
import { filled, withJson } from "../arguments.js";
import { commandLine, counted, minuteOf, shortId, table } from "../format.js";
import { type JsonOption, note, printResult, warn } from "../output.js";
import { homeSettings, withEngine } from "../own-home.js";

type Options = JsonOption & { trust?: boolean; cwd?: string };

const BAR_WIDTH = 30;
const MOST_LISTED = 20;

/** On a terminal only. */
class ProgressBar {
  #shown = -1;

  readonly show = (share: number): void => {
    const percent = Math.floor(share * 100);
    if (!process.stderr.isTTY || percent === this.#shown) return;
    this.#shown = percent;
    process.stderr.write(
      `\rImporting [${"#".repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, ".")}] ${percent}%`,
    );
  };

  clear(): void {
    if (this.#shown >= 0) process.stderr.write("\r\x1b[K");
    this.#shown = -1;
  }
}

async function discover({ env }: Settings, onWarning: (message: string) => void): Promise<Source[]> {
  const places = usualFolders(env);
  let sources: Source[] = [];
  for (const { tool, folder } of places.filter(({ exists }) => exists)) {
    const found = await sourcesAt(folder, onWarning);
    const megabytes = (sum(found, ({ bytes }) => bytes) / 1e6).toFixed(1);
    note(`${tool}: ${counted(found.length, "transcript")}, ${megabytes} MB, in ${folder}`);
    sources = sources.concat(found);
  }
  if (sources.length === 0)
    note(`No transcripts are in ${places.map(({ folder }) => folder).join(", ")}. Give a path.`);
  return sources;
}

async function named(paths: readonly string[], onWarning: (message: string) => void): Promise<Source[]> {
  const sources = (await Promise.all(paths.map((path) => sourcesAt(path, onWarning)))).flat();
  if (sources.length > 0) return sources;
  throw new PerdureError("invalid", `There is no transcript (*.jsonl) or bundle (*.perdure) in ${paths.join(", ")}.`);
}

function summary(changed: readonly Session[], unchanged: number): string {
  const newest = changed.toSorted((a, b) => b.updatedAt.localeCompare(a.updatedAt)).slice(0, MOST_LISTED);
  const rows = newest.map(({ id, updatedAt, title }) => [shortId(id), minuteOf(updatedAt), oneLine(title, 70)]);
  const had = unchanged > 0 ? ` ${counted(unchanged, "session")} had nothing new.` : "";
  const next =
    newest[0] &&
    `Continue one with ${commandLine("chat", "-s", shortId(newest[0].id))}, or see all with ${commandLine("list", "--all")}.`;
  const lines = [
    table(["SESSION", "UPDATED", "TITLE"], rows),
    `Imported ${counted(changed.length, "session")}.${had}`,
    next,
  ];
  return lines.filter(Boolean).join("\n");
}

function homelessNote(sessions: readonly Session[]): void {
  const roots = new Set(sessions.flatMap(({ project }) => (project?.id.startsWith("gone-") ? [project.root] : [])));
  if (roots.size === 0) return;
  const which = roots.size === 1 ? `${[...roots].join("")} is` : `${roots.size} project directories are`;
  note(
    `${which} not on this machine. Sessions from there get an empty workspace, unless first imported with --cwd DIR.`,
  );
}

async function run(paths: string[], options: Options): Promise<void> {
  const settings = await homeSettings("import");
  const cwd = options.cwd && resolve(options.cwd);
  if (cwd) await identifyProject(cwd, settings.home);
  const [bar, warnings] = [new ProgressBar(), [] as string[]];
  const onWarning = (message: string): void => {
    warnings.push(message);
    bar.clear();
    warn(message);
  };
  const sources = paths.length > 0 ? await named(paths, onWarning) : await discover(settings, onWarning);
  const result = await withEngine(
    settings,
    (engine) => importSources(engine, sources, { trust: options.trust, cwd, onProgress: bar.show }),
    onWarning,
  ).finally(() => bar.clear());
  const { views: sessions, failures } = result;
  const changed = sessions.filter(({ id }) => result.sessions.get(id));
  const failure = failures.pop();
  for (const { message } of failures) onWarning(message);
  if (sessions.length === 0 && failure) throw failure;
  if (sessions.length === 0 && paths.length > 0)
    throw new PerdureError("invalid", `Nothing in ${paths.join(", ")} could be imported.`);
  if (failure) warnings.push(failure.message);
  homelessNote(changed);
  printResult(options, { sessions, warnings }, summary(changed, sessions.length - changed.length));
  if (failure) throw failure;
}

export function define(command: Command): void {
  withJson(command)
    .argument("[path...]", "transcripts, bundles, or folders of them (default: the tools' usual folders)")
    .option("--trust", "turn on a bundle's shell state, services and schedules")
    .option("--cwd <dir>", "where a transcript's session works (default: the directory that it names)", filled)
    .action(run);
}
