import { type Command, Option } from "commander";
import type { AnyAgent } from "../../api/agent-definition.js";
import { PerdureError } from "../../base/errors.js";
import { startChannels } from "../../channels/index.js";
import { loadAgents } from "../../config/agents-file.js";
import { loadSettings } from "../../config/load.js";
import type { Settings } from "../../config/settings.js";
import { createLogger, type Gateway, type Logger, startGateway, startStatelessGateway } from "../../gateway/index.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import type { Models } from "../../model/model.js";
import { createModels } from "../../model/models.js";
import { withProjects } from "../../project/project-agent.js";
import { filled, wholeNumber } from "../arguments.js";
import { PROGRAM } from "../format.js";
import { boundHeap } from "../heap.js";
import { print } from "../output.js";
import { onStopSignal } from "../signals.js";

interface Options {
  host: string;
  port: number;
  stateless?: boolean;
  agents?: string;
  agent?: string;
}

/** What has been started, to be closed in reverse. */
type Running = { close(): Promise<void> }[];

function modelLine({ defaultId }: Models): string {
  if (defaultId !== undefined) return `Model:     ${defaultId}`;
  return `Model:     offline, which is no language model: it only runs lines that start with "$ ".\n\n${CONNECT_ADVICE}`;
}

/** The first agent is the default. */
function withFirst(agents: readonly AnyAgent[] | undefined, name: string | undefined): readonly AnyAgent[] | undefined {
  if (name === undefined) return agents;
  const first = agents?.find((agent) => agent?.name === name);
  if (first && agents) return [first, ...agents.filter((agent) => agent !== first)];
  throw new PerdureError("invalid", `--agent must name a hosted agent or one in --agents FILE, and "${name}" is none.`);
}

function banner({ url, token }: Gateway, settings: Settings, lines: (url: string, token: string) => string[]): string {
  // A token that the person chose is theirs to know, and must stay out of a service's logs.
  const shown = settings.token === undefined ? token : "$PERDURE_TOKEN";
  return [`Perdure is listening on ${url}`, "", ...lines(url, shown)].join("\n");
}

async function start(options: Options, settings: Settings, logger: Logger, running: Running): Promise<string> {
  const listening = { settings, hostname: options.host, port: options.port, logger };
  const models = createModels(settings);
  const problem = models.defaultId && models.problem(models.defaultId);
  if (problem) throw new PerdureError("invalid", problem);
  // Loading a provider stops the event loop for a while, so it is done before anyone is waiting.
  if (models.defaultId) await models.get(models.defaultId);
  if (options.stateless) {
    const { statelessCompletions } = await import("../../runtime/completion/complete.js");
    const gateway = await startStatelessGateway(statelessCompletions(settings, models), listening);
    running.push(gateway);
    return banner(gateway, settings, (url, token) => [
      `API:       POST ${url}/v1/chat/completions, with "Authorization: Bearer ${token}". Nothing is stored.`,
      modelLine(models),
    ]);
  }
  const { openHost } = await import("../../runtime/open-host.js");
  const defined = await loadAgents(settings.agents);
  const hostedDefault = Object.keys(settings.hostedAgents).find(
    (name) => name === options.agent && !defined?.some((agent) => agent?.name === name),
  );
  const agents = hostedDefault ? defined : withFirst(defined, options.agent);
  const host = await withProjects(openHost, {
    settings,
    agents,
    hostedDefault,
    serve: true,
    offlineFallback: true,
    warn: logger.warn,
  });
  running.push(host);
  const gateway = await startGateway(host, listening);
  running.push(gateway);
  running.push(await startChannels(host, settings, logger));
  const names = [hostedDefault ?? [], agents?.map(({ name }) => name) ?? []].flat();
  const hasModel = names.length > 0 || models.defaultId !== undefined || settings.model !== undefined;
  const example = hasModel ? "'Fix the failing test'" : "--model offline '$ ls'";
  return banner(gateway, settings, (url, token) => [
    `Web page:  ${url}/workspace?token=${token}`,
    `Terminal:  ${PROGRAM} run ${example}   (all commands: ${PROGRAM} --help)`,
    `API:       ${url}/openapi.json, with that token as the bearer token`,
    names.length > 0 ? `Agents:    ${names.join(", ")}` : modelLine(models),
  ]);
}

async function serve(options: Options): Promise<void> {
  const settings = loadSettings({ agents: options.agents }, process.env);
  const logger = createLogger(settings);
  const stopped = new Promise((resolve) => onStopSignal(["SIGINT", "SIGTERM"], resolve));
  const running: Running = [];
  try {
    print(await start(options, settings, logger, running));
    boundHeap();
    logger.info("Stopping. Steps under way may finish, and the rest goes on at the next start.", {
      signal: await stopped,
    });
  } finally {
    for (const part of running.reverse()) await part.close();
  }
}

export function define(command: Command): void {
  command
    .option("--host <host>", "the address to listen on", filled, "127.0.0.1")
    .option("--port <port>", "0 picks a free one", wholeNumber(0, 65_535), 7370)
    .option("--agents <file>", "a module whose default export is an array of agents", filled)
    .option(
      "--agent <name>",
      "the agent of new sessions: one of --agents (default: the first), or claude, codex, opencode",
      filled,
    )
    .addOption(
      new Option("--stateless", "serve only chat completions, and store nothing").conflicts(["agents", "agent"]),
    )
    .action(serve);
}
