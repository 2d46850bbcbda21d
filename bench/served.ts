// Turns over HTTP: a model on loopback, clients that keep gateways busy, and the processor time that it all takes.

import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { ClusterNode } from "./servers/node.js";

/** The tool touches no file, so a turn takes no snapshot. */
export const SESSION = { tools: ["todo"] };
const MS_PER_TICK = 10;

export type Text = (length: number) => string;

/** Real prose and code, so that it compresses and indexes as users' text does. */
export function textFrom(corpusFile: string): Text {
  const corpus = Object.values<string>(JSON.parse(readFileSync(corpusFile, "utf8"))).join("\n");
  return (length) => {
    const start = Math.floor(Math.random() * (corpus.length - length));
    return `x${corpus.slice(start, start + length - 1)}`;
  };
}

/** A model that answers at once: a call with 2 KB of arguments, then 500 B of text. It emits each request's arrival. */
export class Model extends EventEmitter<{ request: [at: number] }> {
  hangs = false;
  private readonly server = createServer(async (request, response) => {
    this.emit("request", performance.now());
    if (this.hangs) return;
    const { messages } = (await json(request)) as { messages: { role: string }[] };
    const choice =
      messages.at(-1)?.role === "tool"
        ? { delta: { content: this.text(500) }, finish_reason: "stop" }
        : { delta: { tool_calls: [this.call()] }, finish_reason: "tool_calls" };
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`data: ${JSON.stringify({ choices: [choice] })}\n\ndata: [DONE]\n\n`);
  });

  constructor(readonly text: Text) {
    super();
  }

  /** Gives the settings that make a gateway use it. */
  async start(): Promise<Record<string, string>> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/v1`;
    return { PERDURE_MODEL: "compatible/bench", PERDURE_COMPATIBLE_BASE_URL: url, PERDURE_CONTEXT_WINDOW: "200000" };
  }

  async nextRequest(): Promise<number> {
    return (await once(this, "request"))[0];
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private call(): object {
    const todos = Array.from({ length: 10 }, () => ({ text: this.text(200), status: "pending" }));
    return { index: 0, id: "c", type: "function", function: { name: "todo", arguments: JSON.stringify({ todos }) } };
  }
}

export async function turn({ text }: Model, { client }: ClusterNode, session: string): Promise<void> {
  const { seq } = await client.send(session, { text: text(200) });
  const { outcome, error } = await client.wait(session, { input: seq });
  if (outcome !== "completed") throw new Error(`A turn did not complete: ${error}`);
}

/** Processor time of a process, its children and those that have ended. Linux only. */
export function processorMs(pid: number | undefined): number {
  const read = (path: string): string => {
    try {
      return readFileSync(`/proc/${pid}/${path}`, "utf8");
    } catch {
      // A child may end while it is being counted.
      return "";
    }
  };
  const ticks = (read("stat").split(") ")[1] ?? "").split(" ").slice(11, 15);
  const children = read(`task/${pid}/children`).split(" ").filter(Boolean).map(Number);
  const times = [...ticks.map((count) => Number(count) * MS_PER_TICK), ...children.map(processorMs)];
  return times.reduce((sum, ms) => sum + ms, 0);
}

/** One gateway on SQLite, or nodes and the process of their database. */
export interface Deployment {
  nodes: readonly ClusterNode[];
  databasePid?: number;
  /** Each client keeps to one node. */
  sticky?: boolean;
}

export function processorTimes({ nodes, databasePid }: Deployment): { nodeMs: number; databaseMs: number } {
  return {
    nodeMs: nodes.reduce((sum, { pid }) => sum + processorMs(pid), 0),
    databaseMs: databasePid === undefined ? 0 : processorMs(databasePid),
  };
}

export interface Load {
  clientsPerNode: number;
  turnsPerClient: number;
}

/** Each client has a new session, and sends through the nodes in turn. The processor times are those of one turn. */
export async function round(
  model: Model,
  deployment: Deployment,
  { clientsPerNode, turnsPerClient }: Load,
): Promise<Record<"rate" | "nodeMs" | "databaseMs" | "allMs", number>> {
  const { nodes, sticky } = deployment;
  const nodeFor = (n: number): ClusterNode => nodes[n % nodes.length] as ClusterNode;
  const converse = async (_: unknown, client: number): Promise<void> => {
    const { id } = await nodeFor(client).client.create(SESSION);
    for (let n = 0; n < turnsPerClient; n++) await turn(model, nodeFor(sticky ? client : client + n), id);
    await nodeFor(client).client.sleep(id);
  };
  const turns = clientsPerNode * nodes.length * turnsPerClient;
  const [before, began] = [processorTimes(deployment), performance.now()];
  await Promise.all(Array.from({ length: clientsPerNode * nodes.length }, converse));
  const rate = (turns * 1000) / (performance.now() - began);
  // A search does the indexing that is owed, which would otherwise fall into the next contender's round.
  await nodeFor(0).client.search("zyzzyva");
  const after = processorTimes(deployment);
  const [nodeMs, databaseMs] = [(after.nodeMs - before.nodeMs) / turns, (after.databaseMs - before.databaseMs) / turns];
  return { rate, nodeMs, databaseMs, allMs: nodeMs + databaseMs };
}
