import { onTestFinished } from "vitest";
import type { LimitChanges } from "../../src/api/admin.js";
import { createClient } from "../../src/client/index.js";
import { defaultSettings } from "../../src/config/defaults.js";
import type { Limits, Settings } from "../../src/config/settings.js";
import { createLogger, startGateway } from "../../src/gateway/index.js";
import { withProjects } from "../../src/project/project-agent.js";
import type { HostOptions } from "../../src/runtime/host.js";
import { openTestHost } from "./host.js";
import { type Script, scriptedModel } from "./scripted-model.js";
import { tempDirFor } from "./temp.js";

export interface TestGatewayOptions {
  /** By default the model repeats what it is told. */
  script?: Script;
  /** As `perdure serve` starts with no key. */
  noModel?: boolean;
  settings?: Partial<Omit<Settings, "limits">> & { limits?: Partial<Limits> };
  agents?: HostOptions["agents"];
  tools?: HostOptions["tools"];
  interceptors?: HostOptions["interceptors"];
}

export interface RequestOptions {
  /** A string or bytes go as they are, and anything else as JSON. */
  body?: unknown;
  /** The default is the admin's. Null sends none. */
  token?: string | null;
  headers?: Record<string, string>;
}

/** A real host and gateway in this process, with a home of their own, until the test ends. */
export async function testGateway(options: TestGatewayOptions = {}) {
  const base = defaultSettings(`${tempDirFor(options.settings?.sandbox)}/home`, { PATH: process.env.PATH });
  const limits = { ...base.limits, ...options.settings?.limits };
  const settings: Settings = { ...base, sandbox: "none", approve: "auto", ...options.settings, limits };
  const model = scriptedModel(options.script ?? (({ lastUser }) => `You said: ${lastUser}`));
  const logs: string[] = [];
  const logger = createLogger(settings, (line) => logs.push(line));

  async function start(port: number) {
    const models = options.noModel ? { offlineFallback: true } : { models: [model] };
    const host = await withProjects(openTestHost, {
      settings,
      serve: true,
      ...models,
      agents: options.agents,
      tools: options.tools,
      interceptors: options.interceptors,
      warn: logger.warn,
    });
    return { host, gateway: await startGateway(host, { settings, hostname: "127.0.0.1", port, logger }) };
  }
  let running: Awaited<ReturnType<typeof start>> | undefined = await start(0);
  const { url, token } = running.gateway;
  const client = createClient({ url, token });

  async function stop() {
    const stopping = running;
    running = undefined;
    await stopping?.gateway.close();
    await stopping?.host.close({ drainMs: 0 });
  }
  onTestFinished(stop);

  return {
    url,
    token,
    client,
    model,
    settings,
    logs,
    get host() {
      return running!.host;
    },
    stop,
    /** Starts again from the same home, by default on the same port. */
    async restart(port = Number(new URL(url).port)) {
      await stop();
      running = await start(port);
      return running.gateway;
    },
    /** Makes a token for another owner. */
    async owner(owner: string, changes: LimitChanges = {}) {
      const created = await client.admin.createToken({ owner, ...changes });
      return { ...created, client: createClient({ url, token: created.token }) };
    },
    /** One plain request, with its whole answer. */
    async request(method: string, path: string, { body, token: bearer = token, headers }: RequestOptions = {}) {
      const response = await fetch(url + path, {
        method,
        headers: { ...(bearer !== null && { authorization: `Bearer ${bearer}` }), ...headers },
        body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
      });
      const text = await response.text();
      const json = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : undefined;
      return { status: response.status, headers: response.headers, text, json };
    },
  };
}

export type TestGateway = Awaited<ReturnType<typeof testGateway>>;

/** Reads a stream in the background. `ended` gives what it threw, if anything. */
export function collect<T>(open: (signal: AbortSignal) => AsyncIterable<T>) {
  const controller = new AbortController();
  const items: T[] = [];
  const read = async () => {
    for await (const item of open(controller.signal)) items.push(item);
  };
  const ended = read().catch((error) => error);
  onTestFinished(() => controller.abort());
  return { items, ended, abort: () => controller.abort() };
}

/** A promise that the test resolves, to hold a scripted reply until then. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
