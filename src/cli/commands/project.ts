import { type Command, Option } from "commander";
import { PerdureError } from "../../base/errors.js";
import { loadSettings } from "../../config/load.js";
import type { ProjectOptions } from "../../project/harness.js";
import type { Outcome } from "../../project/run.js";
import type { Approve } from "../../session/format/state.js";
import { dollars, filled, milliseconds, wholeNumber, withJson } from "../arguments.js";
import { checkModel, handover } from "../choose-session.js";
import { withConnection } from "../connect.js";
import { EXIT } from "../exit.js";
import { commandLine } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";
import { describePending } from "../pending.js";
import { featureTable, ProgressBar, summary } from "../project-report.js";
import { onStopSignal } from "../signals.js";

interface Options extends JsonOption {
  dir?: string;
  model?: string;
  approve?: Approve;
  maxAttempts?: number;
  checkTimeout?: number;
  maxTime?: number;
  maxCost?: number;
  maxSessions?: number;
  parallel?: number;
  features?: number;
}

const ASKING =
  "Approval is set to ask, so this stops whenever an agent wants to change something. To run unattended, pass --approve auto.";

function withProject<T>(
  options: Options,
  needsModel: boolean,
  work: (project: ProjectOptions) => Promise<T>,
): Promise<T> {
  const { model, approve, maxAttempts, maxCost, maxSessions } = options;
  return withConnection(
    async (connection) => {
      const { sessions, settings, local } = connection;
      if (!local)
        throw new PerdureError(
          "invalid",
          "A project needs the admin's sessions on this machine. Unset PERDURE_URL, or run this where the gateway is.",
        );
      const session = handover(connection);
      if (needsModel) await checkModel(connection);
      if (needsModel && (session.approve ?? settings.approve) === "ask") note(ASKING);
      const bar = new ProgressBar();
      const stop = new AbortController();
      const stopListening = onStopSignal(["SIGINT", "SIGTERM"], () => {
        bar.clear();
        note("\nStopping. Press Ctrl-C again to leave at once.");
        stop.abort();
      });
      const limits = {
        maxAttempts,
        maxCost,
        maxSessions,
        maxTimeMs: options.maxTime,
        checkTimeoutMs: options.checkTimeout,
      };
      const directory = options.dir ?? settings.workspace ?? process.cwd();
      try {
        return await work({
          sessions,
          home: settings.home,
          directory,
          session,
          ...limits,
          signal: stop.signal,
          report: bar.report,
        });
      } finally {
        stopListening();
        bar.clear();
      }
    },
    { flags: { model, approve } },
  );
}

function conclude(options: Options, { project, waiting }: Outcome): void {
  printResult(options, project, summary(project));
  if (options.json && project.stopped !== null) note(project.stopped);
  for (const pending of waiting?.pending ?? []) note(describePending(waiting?.session ?? "", pending));
  if (waiting) note("Then run this command again.");
  process.exitCode = waiting ? EXIT.waiting : project.stopped === null ? EXIT.done : EXIT.failed;
}

async function init(spec: string, options: Options): Promise<void> {
  const { initProject } = await import("../../project/init.js");
  const outcome = await withProject(options, true, (project) =>
    initProject({ ...project, spec, features: options.features }),
  );
  conclude(options, outcome);
  const again = commandLine("project", "run", ...(options.dir ? ["--dir", options.dir] : []));
  if (outcome.project.stopped === null) note(`Read feature_list.json, commit any changes, then run: ${again}`);
  else if (!outcome.waiting) note("Run this command again to go on.");
}

async function run(options: Options): Promise<void> {
  const { runProject } = await import("../../project/run.js");
  conclude(
    options,
    await withProject(options, true, (project) => runProject({ ...project, parallel: options.parallel })),
  );
}

async function status(options: Options): Promise<void> {
  const { projectStatus } = await import("../../project/status.js");
  const { home, workspace } = loadSettings({}, process.env);
  const project = await projectStatus(home, options.dir ?? workspace ?? process.cwd());
  printResult(options, project, `${featureTable(project)}\n\n${summary(project)}`);
}

async function revert(feature: string, options: Options): Promise<void> {
  const { revertFeature } = await import("../../project/revert.js");
  const project = await withProject(options, false, (given) => revertFeature(given, feature));
  printResult(options, project, `Reverted and reopened feature ${feature}.`);
}

export function define(command: Command): void {
  const sub = (name: string, summary: string): Command =>
    withJson(command.command(name))
      .description(summary)
      .option("--dir <dir>", "the project (default: the current directory)", filled);
  const withAgents = (name: string, summary: string): Command =>
    sub(name, summary)
      .option("--model <model>", "such as anthropic/claude-sonnet-4-5", filled)
      .addOption(new Option("--approve <mode>", "whether changes wait for you").choices(["ask", "sandbox", "auto"]))
      .option("--max-attempts <n>", "tries before giving up on a task (default: 3)", wholeNumber(1))
      .option("--check-timeout <duration>", "for init.sh and for each check (default: 10m)", milliseconds)
      .option("--max-time <duration>", "stop after this long, such as 8h", milliseconds)
      .option("--max-cost <dollars>", "stop after spending this much", dollars);
  withAgents("init", "Turn a spec into a feature list, and make the first commit")
    .argument("<spec>", "a text file that says what to build", filled)
    .option("--features <n>", "the least number of features", wholeNumber(1, 5000))
    .action(init);
  withAgents("run", "Build the features, each in a fresh session, until all pass")
    .option("--max-sessions <n>", "start no feature after this many sessions", wholeNumber(1))
    .option("--parallel <n>", "work on up to this many features at once, in forks", wholeNumber(1, 32))
    .action(run);
  sub("status", "Show the features and how far they are").action(status);
  sub("revert", "Undo a feature's commit, and reopen it").argument("<feature>", "its id", filled).action(revert);
}
