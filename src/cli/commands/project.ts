import { resolve } from "node:path";
import { type Command, Option } from "commander";
import type { ProjectRequest, Projects, ProjectView } from "../../api/project-views.js";
import type { Sessions } from "../../api/sessions.js";
import { PerdureError } from "../../base/errors.js";
import { type Outcome as Ended, followRun } from "../../project/follow-run.js";
import { dollars, filled, milliseconds, wholeNumber, withJson } from "../arguments.js";
import { agentOptions, agentToUse, checkModel, handover } from "../choose-session.js";
import { type Connection, type ConnectOptions, withConnection } from "../connect.js";
import { EXIT } from "../exit.js";
import { commandLine } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";
import { describePending } from "../pending.js";
import { featureTable, ProgressBar, summary } from "../project-report.js";
import { onStopSignal } from "../signals.js";

interface Options extends JsonOption, Pick<ConnectOptions, "model" | "approve" | "agents" | "agent"> {
  dir?: string;
  maxAttempts?: number;
  checkTimeout?: number;
  maxTime?: number;
  maxCost?: number;
  maxSessions?: number;
  parallel?: number;
  features?: number;
}

/** `goesOn` says that a gateway has the run, and takes it up when a person has answered. */
type Outcome = Ended & { goesOn: boolean };

const ASKING =
  "Approval is set to ask, so this stops whenever an agent wants to change something. To run unattended, pass --approve auto.";

function withProject<T>(
  options: Options,
  work: (connection: Connection, projects: Projects, directory: string) => Promise<T>,
): Promise<T> {
  return withConnection(options, async (connection) => {
    if (!connection.local)
      throw new PerdureError(
        "invalid",
        "A project needs the admin's sessions on this machine. Unset PERDURE_URL, or run this where the gateway is.",
      );
    const directory = resolve(options.dir ?? connection.settings.workspace ?? ".");
    return work(connection, await connection.projects(), directory);
  });
}

function follow(options: Options, what: Partial<ProjectRequest>): Promise<Outcome> {
  const { maxAttempts, maxCost, maxSessions, parallel, maxTime: maxTimeMs, checkTimeout: checkTimeoutMs } = options;
  return withProject(options, async (connection, projects, directory) => {
    const { sessions, settings, origins } = connection;
    const outageMs = origins.has("outageMs") ? settings.outageMs : undefined;
    const session = { ...handover(connection), outageMs, agent: await agentToUse(connection) };
    if (what.command !== "revert") {
      if (session.agent === undefined) await checkModel(connection);
      if ((session.approve ?? settings.approve) === "ask") note(ASKING);
    }
    const bar = new ProgressBar();
    const stop = new AbortController();
    const stopListening = onStopSignal(["SIGINT", "SIGTERM"], () => {
      bar.clear();
      note("\nStopping. Press Ctrl-C again to leave at once.");
      stop.abort();
    });
    const limits = { maxAttempts, maxCost, maxSessions, parallel, maxTimeMs, checkTimeoutMs };
    const follower = { sessions, projects, signal: stop.signal, report: bar.report };
    try {
      const outcome = await followRun(follower, { directory, session, ...limits, ...what });
      return { ...outcome, goesOn: connection.url !== undefined };
    } finally {
      stopListening();
      bar.clear();
    }
  });
}

function conclude(options: Options, { project, waiting, goesOn }: Outcome): void {
  printResult(options, project, summary(project));
  if (options.json && project.stopped !== null) note(project.stopped);
  for (const pending of waiting?.pending ?? []) note(describePending(waiting?.session ?? "", pending));
  if (waiting) note(goesOn ? "The gateway then goes on by itself." : "Then run this command again.");
  process.exitCode = waiting ? EXIT.waiting : project.stopped === null ? EXIT.done : EXIT.failed;
}

async function init(spec: string, options: Options): Promise<void> {
  const outcome = await follow(options, { command: "init", spec: resolve(spec), features: options.features });
  conclude(options, outcome);
  const again = commandLine("project", "run", ...(options.dir ? ["--dir", options.dir] : []));
  if (outcome.project.stopped === null) note(`Read feature_list.json, commit any changes, then run: ${again}`);
  else if (!outcome.waiting) note("Run this command again to go on.");
}

async function status(options: Options): Promise<void> {
  const project = await withProject(options, (_, projects, directory) => projects.at(directory));
  printResult(options, project, `${featureTable(project)}\n\n${summary(project)}`);
}

async function revert(feature: string, options: Options): Promise<void> {
  const { project } = await follow(options, { command: "revert", feature });
  printResult(options, project, `Reverted and reopened feature ${feature}.`);
}

/** Does `work` to the project in the directory, and prints the project as it is then. */
async function steer(
  options: Options,
  said: string,
  work: (projects: Projects, project: ProjectView, sessions: Sessions) => Promise<unknown>,
): Promise<void> {
  const project = await withProject(options, async ({ sessions }, projects, directory) => {
    await work(projects, await projects.at(directory), sessions);
    return projects.at(directory);
  });
  printResult(options, project, said);
}

function pause(options: Options): Promise<void> {
  return steer(options, "The project is paused.", async (projects, { id, session }, sessions) => {
    await projects.pause(id);
    if (session) await sessions.wait(session);
  });
}

function leaveNote(text: string, options: Options & { feature?: string }): Promise<void> {
  return steer(options, "Noted.", (projects, { id }) => projects.note(id, { text, feature: options.feature }));
}

export function define(command: Command): void {
  const sub = (name: string, summary: string): Command =>
    withJson(command.command(name))
      .description(summary)
      .option("--dir <dir>", "the project (default: the current directory)", filled);
  const withAgents = (name: string, summary: string): Command =>
    agentOptions(sub(name, summary))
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
    .action(async (options: Options) => conclude(options, await follow(options, {})));
  sub("status", "Show the features and how far they are").action(status);
  sub("pause", "Stop the run that is at work, here or in a gateway").action(pause);
  sub("note", "Leave a note for the next session")
    .argument("<text>", "what it should know", filled)
    .option("--feature <id>", "for this feature's sessions, which also unblocks it", filled)
    .action(leaveNote);
  sub("revert", "Undo a feature's commit, and reopen it").argument("<feature>", "its id", filled).action(revert);
}
