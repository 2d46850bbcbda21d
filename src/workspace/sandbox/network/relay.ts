import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { PerdureError } from "../../../base/errors.js";
import { oneLine } from "../../../base/text.js";
import { deferred, settlesWithin } from "../../../base/wait.js";
import { quote } from "../../shell/script.js";
import type { Pipe } from "../pipes.js";
import type { RunningSandbox, SandboxPlan } from "../sandbox.js";
import { type HostProxy, splice } from "./proxy.js";
import { RELAY_SCRIPT } from "./relay-script.js";

const MOST_PORTS = 16;
const START_MS = 30_000;

export interface Route {
  /** The proxy's socket as the sandbox sees it, or `port` when that already leads to the proxy. */
  way: string;
  /** Where commands find the proxy. */
  port: number;
  /** The sandbox's own listeners, which are no servers of the session's. */
  reserved: number[];
  /** Node in the sandbox, where Perdure's own is not shown at its place. */
  node: string;
}

/** Joins a sandbox that has a network of its own to the proxy, and shows the admin's servers on the host's loopback. */
export class Relay {
  private readonly servers = new Map<number, Server>();
  private readonly taken = new Set<number>();
  private input: Pipe | undefined;

  constructor(
    private readonly plan: SandboxPlan,
    private readonly sandbox: RunningSandbox,
    private readonly proxy: HostProxy,
    private readonly route: Route,
  ) {
    writeFileSync(join(plan.control, "relay.cjs"), RELAY_SCRIPT, { mode: 0o600 });
    void sandbox.ended.then(() => this.show([]));
  }

  /** Resolves when commands can connect. If it can't start, the sandbox is stopped. */
  async start(): Promise<void> {
    const { sandbox, route } = this;
    const [input, output] = [await sandbox.pipes.take("write"), await sandbox.pipes.take("read")];
    const words = [join(sandbox.control, "relay.cjs"), route.way, String(route.port)].map(quote).join(" ");
    const script = `node=${quote(process.execPath)}; [ -x "$node" ] || node=${quote(route.node)}; unset NODE_OPTIONS; exec "$node" ${words}`;
    const child = sandbox.run(script, { input, output }, { unlimited: true });
    const ready = deferred();
    let said = "";
    let isReady = false;
    output.stream.on("data", (chunk: Buffer) => {
      said = chunk.toString("latin1", 0, 2000);
      const ports = /^ports((?: \d{1,5})*)\n/.exec(said)?.[1];
      if (ports === undefined || sandbox.hasEnded) return;
      isReady = true;
      ready.resolve();
      if (this.plan.trusted) this.show(ports.split(" ").map(Number));
    });
    await settlesWithin(Promise.race([ready.promise, child.exited]), START_MS);
    if (!isReady) {
      await sandbox.stop();
      throw new PerdureError(
        "unavailable",
        `The sandbox's network did not start: ${oneLine(said, 300) || "Node gave no reason"}.`,
      );
    }
    this.input = input;
    void child.exited.then(async () => {
      input.stream.destroy();
      await pause(200, undefined, { ref: false });
      // After a failure the sandbox has ended, and the next command starts a new one.
      if (!sandbox.hasEnded) await this.start().catch(() => sandbox.stop());
    });
  }

  private show(listening: number[]): void {
    const usable = listening.filter((port) => port >= 1024 && port <= 65535 && !this.route.reserved.includes(port));
    const wanted = [...new Set(usable)].slice(0, MOST_PORTS);
    for (const [port, server] of this.servers) {
      if (wanted.includes(port)) continue;
      server.close();
      this.servers.delete(port);
      this.proxy.ownPorts.delete(port);
    }
    for (const port of wanted) if (!this.servers.has(port)) this.listen(port);
  }

  /** A port that is taken is tried again at the next report. */
  private listen(port: number): void {
    const server = createServer({ allowHalfOpen: true }, (socket) => this.admit(socket, port));
    this.servers.set(port, server);
    server.on("error", () => {
      this.servers.delete(port);
      if (!this.taken.has(port))
        this.plan.report(`Port ${port} is taken on the host, so the user can't open the sandbox's server on it.`);
      this.taken.add(port);
    });
    server.listen(port, "127.0.0.1", () => this.proxy.ownPorts.add(port));
  }

  private admit(socket: Socket, port: number): void {
    const name = `${randomUUID()}:1`;
    const { awaited } = this.proxy;
    const late = setTimeout(() => socket.destroy(), START_MS).unref();
    socket.on("error", () => {}).on("close", () => awaited.delete(name));
    awaited.set(name, (inside) => {
      clearTimeout(late);
      awaited.delete(name);
      splice(socket, inside);
    });
    this.input?.stream.write(`${name} ${port}\n`);
  }
}
