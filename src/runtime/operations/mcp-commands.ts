import { PerdureError } from "../../base/errors.js";
import type { Command } from "../../tools/commands/command.js";
import type { Server } from "../../tools/mcp/entry.js";
import { linkTo, type McpOptions, type OpenServer, serversOf } from "../../tools/mcp/index.js";
import type { ListedPrompt } from "../../tools/mcp/listing.js";
import { argumentsFor, hintOf, promptName, promptText } from "../../tools/mcp/prompts.js";
import type { Engine } from "../engine/engine.js";
import type { SessionView } from "../steps/step.js";

/** The servers that were started for a list of commands. One that fails must not hold up every later list. */
const tried = new WeakMap<Engine, Set<string>>();

/** A stdio server runs in its session's sandbox, so the session is woken. */
function withServer<T>(engine: Engine, id: string, name: string, use: (server: OpenServer) => Promise<T>): Promise<T> {
  const work = async ({ resources }: SessionView): Promise<T> => {
    const { servers, warnings } = await resources.mcp();
    const server = servers.find((each) => each.server.name === name);
    if (server) return use(server);
    throw new PerdureError("unavailable", [`The MCP server "${name}" is off.`, ...warnings].join(" "));
  };
  const awake = engine.scheduler.held(id);
  return awake?.header.run ? work(awake) : engine.scheduler.hold(id, work);
}

async function promptsOf(engine: Engine, server: Server, options: McpOptions): Promise<ListedPrompt[]> {
  const { link } = linkTo(server, options);
  const known = await link.remembered();
  const { id } = options.header;
  const isLocal = server.entry.type === "stdio";
  const started = tried.get(engine) ?? new Set();
  if (known?.whole || started.has(link.key) || (isLocal && !id)) return known?.prompts ?? [];
  tried.set(engine, started.add(link.key));
  if (isLocal && id) return withServer(engine, id, server.name, async ({ listing }) => listing.prompts);
  return (await link.listing().finally(() => link.close())).prompts;
}

/** The prompts of a session's servers. A server that fails has none, and the next run warns of it. */
export async function mcpCommands(engine: Engine, header: McpOptions["header"]): Promise<Command[]> {
  const { settings, store, hide } = engine;
  const workspace = (): Promise<never> => Promise.reject(new Error("it runs only in a session"));
  const options = { settings, header, records: store.records, hide, workspace };
  const commandOf = ({ name }: Server, prompt: ListedPrompt): Command => ({
    name: promptName(name, prompt.name),
    description: prompt.description ?? "",
    hint: hintOf(prompt),
    source: "mcp",
    async expand(typed): Promise<string> {
      if (!header.id) throw new PerdureError("invalid", "An MCP prompt needs a session.");
      const args = argumentsFor(prompt, typed);
      const text = await withServer(engine, header.id, name, (server) => promptText(server, prompt.name, args));
      return prompt.arguments.length === 0 ? `${text}\n\n${typed}`.trim() : text;
    },
  });
  const lists = (await serversOf(options, [])).map(async (server) =>
    (await promptsOf(engine, server, options).catch(() => [])).map((prompt) => commandOf(server, prompt)),
  );
  return (await Promise.all(lists)).flat();
}
