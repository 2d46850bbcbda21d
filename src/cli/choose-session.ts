import { existsSync, realpathSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { type Command, Option } from "commander";
import { codingAgent } from "../api/agent-definition.js";
import type { CreateSession } from "../api/requests.js";
import type { Session } from "../api/views.js";
import { PerdureError } from "../base/errors.js";
import { loadAgents } from "../config/agents-file.js";
import { PRESETS } from "../config/hosted-agents.js";
import type { Settings } from "../config/settings.js";
import { identifyProject } from "../workspace/project.js";
import { isWithin } from "../workspace/snapshots/raw-path.js";
import { captureToolchain } from "../workspace/toolchain.js";
import { filled } from "./arguments.js";
import { type Connection, type ConnectOptions, projectDirectory } from "./connect.js";
import { takenName } from "./exit.js";
import { commandLine, handle } from "./format.js";
import { note, warn } from "./output.js";

export interface SessionOptions extends ConnectOptions {
  session?: string;
  continue?: boolean;
  name?: string;
}

export function agentOptions(command: Command): Command {
  return command
    .option("--agents <file>", "a module whose default export is an array of agents", filled)
    .option("--agent <name>", "the agent of a new session: one of --agents, or claude, codex, opencode", filled);
}

export function sessionOptions(command: Command): Command {
  return agentOptions(command)
    .option("-s, --session <session>", "continue this session", filled)
    .addOption(new Option("-c, --continue", "continue this project's latest session").conflicts("session"))
    .option("--name <name>", "name the session", filled)
    .option("--cwd <dir>", "the workspace (default: the current directory)", filled)
    .option("--model <model>", "such as anthropic/claude-sonnet-4-5, or offline", filled)
    .addOption(
      new Option("--approve <mode>", "whether changes wait for you").choices(["ask", "sandbox", "auto", "plan"]),
    );
}

/** What this terminal's settings say about a new session, so that it is the same with and without a gateway. */
export function handover({ settings, origins, local }: Connection): CreateSession {
  const { model, instructions, tools, maxCost, env } = settings;
  // A gateway that was named by its URL keeps its own default.
  const approve = settings.url === undefined || origins.has("approve") ? settings.approve : undefined;
  return { model, approve, instructions, tools, maxCost, toolchain: local ? captureToolchain(env) : undefined };
}

/** A gateway with no provider would quietly use `offline`, which only `chat` and its like may fall back to. */
export async function checkModel({ sessions, settings, host, offlineFallback }: Connection): Promise<void> {
  if (host || offlineFallback || settings.model !== undefined) return;
  const { advice } = await sessions.models();
  if (advice === null) return;
  const problem = `The running gateway has no model, and reads provider keys only when it starts. ${advice}`;
  if (settings.url === undefined) throw new PerdureError("invalid", problem);
  warn(problem);
}

/** A gateway runs the agents that it was started with, so one that lacks ours must refuse, and not give its own. */
export async function agentToUse({ agent, settings, host, sessions }: Connection): Promise<string | undefined> {
  const wanted = agent ?? (host ? undefined : (await loadAgents(settings.agents))?.[0]?.name);
  if (wanted === undefined) return undefined;
  const names = (await sessions.agents()).map(({ name }) => name);
  // A preset that is not installed is not listed, and its run says how to install it.
  if (names.includes(wanted) || Object.hasOwn(PRESETS, wanted)) return wanted;
  const advice = host
    ? "Your own come from --agents FILE."
    : "The running gateway has those that it was started with: perdure serve --agents FILE.";
  throw new PerdureError(
    "invalid",
    `There is no agent named "${wanted}". The agents are: ${names.join(", ")}. ${advice}`,
  );
}

/** Such an agent brings its own model. */
export function choseHostedAgent({ settings, agent = "" }: Connection): boolean {
  return Object.hasOwn(settings.hostedAgents, agent);
}

export async function createSession(connection: Connection, options: CreateSession = {}): Promise<Session> {
  if (!choseHostedAgent(connection)) await checkModel(connection);
  const { approve, ...handed } = handover(connection);
  // A flag or a variable outranks what was chosen for the project.
  const mode = ["flag", "environment"].includes(connection.origins.get("approve") ?? "")
    ? { approve }
    : { defaultApprove: approve };
  const request = {
    ...handed,
    ...mode,
    agent: await agentToUse(connection),
    cwd: projectDirectory(connection),
    ...options,
  };
  return connection.sessions.create(request).catch(takenName);
}

/** The directory's new place, if the person is now in the project that it was part of. */
async function movedTo(session: Session, { workspace, home }: Settings): Promise<string | undefined> {
  if (!session.project) return undefined;
  const project = await identifyProject(workspace ?? process.cwd(), home);
  if (project.id !== session.project.id) return undefined;
  const path = join(project.root, relative(session.project.root, session.workspace));
  return existsSync(path) ? path : undefined;
}

/** Gets a session, and updates its directory if that has moved to `cwd` or along with the current project. */
export async function openSession(connection: Connection, given: string, cwd?: string): Promise<Session> {
  const { sessions, settings, local } = connection;
  const session = await sessions.get(given);
  const { workspace } = session;
  const wanted = cwd && (existsSync(cwd) ? realpathSync(cwd) : resolve(cwd));
  if (wanted === workspace) return session;
  // A workspace in the home is filled at first use, so it may be absent.
  const isOwnDirectory = session.parent === null && session.project && isWithin(session.project.root, workspace);
  if (local && (!isOwnDirectory || isWithin(settings.home, workspace) || existsSync(workspace))) {
    if (wanted) warn(`--cwd is not used, since ${handle(session)} works in ${workspace}.`);
    return session;
  }
  const place = wanted ?? (local ? await movedTo(session, settings) : undefined);
  if (place === undefined) {
    const command = `${commandLine("resume", handle(session), "--cwd")} NEW_PLACE`;
    if (local) warn(`${workspace} is gone. If it moved, run: ${command}`);
    return session;
  }
  const moved = await sessions.update(session.id, { cwd: place });
  note(`The session's directory is now ${moved.workspace}.`);
  return moved;
}

async function latest(connection: Connection): Promise<string> {
  const cwd = projectDirectory(connection);
  const [newest] = (await connection.sessions.list({ cwd, limit: 1 })).sessions;
  if (newest) return newest.id;
  throw new PerdureError("not_found", `There is no session to continue${cwd ? ` in ${cwd}` : ""}. Leave out -c.`);
}

/** The session that `sessionOptions` ask for. An existing one changes only by what a flag says. */
export async function chooseSession(connection: Connection, options: SessionOptions): Promise<Session> {
  const { sessions, settings, origins } = connection;
  const { name, model, approve } = options;
  if (options.session === undefined && !options.continue) return createSession(connection, { name });
  const session = await (options.session === undefined
    ? openSession(connection, await latest(connection))
    : openSession(connection, options.session, options.cwd));
  if (options.agent !== undefined && options.agent !== (session.agent ?? codingAgent.name)) {
    const has = `${handle(session)} has the agent ${session.agent ?? codingAgent.name}`;
    throw new PerdureError("invalid", `${has}, and --agent is for a new session.`);
  }
  if (!approve && origins.has("approve") && settings.approve !== session.approve) {
    warn(`This session keeps its approval setting, ${session.approve}. To change it, pass --approve.`);
  }
  const { toolchain } = handover(connection);
  return sessions.update(session.id, { name, model, approve, toolchain }).catch(takenName);
}
