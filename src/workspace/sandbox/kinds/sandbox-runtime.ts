import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { requiredProgram, systemFolders } from "../../../base/system-program.js";
import { oneLine } from "../../../base/text.js";
import { realOf } from "../../layout.js";
import { quote } from "../../shell/script.js";
import { confinedEnvironment } from "../confined-environment.js";
import { networkOf, proxyVariables } from "../network/hosts.js";
import { HostProxy } from "../network/proxy.js";
import { Relay } from "../network/relay.js";
import { madeFolders, pathRules } from "../path-rules.js";
import type { RunningSandbox, Sandbox, SandboxPlan } from "../sandbox.js";
import { startSupervisor } from "../supervisor.js";

const PACKAGE = "@anthropic-ai/sandbox-runtime";
const IS_LINUX = process.platform === "linux";
const PROXY = /^(https?|all|no)_proxy$/i;
/** On Linux, sandbox-runtime listens on these in the sandbox's own network, for HTTP and SOCKS. */
const BRIDGE_PORTS = [3128, 1080] as const;

/**
 * The package keeps its settings in globals and handles signals, so each sandbox gets a process for it. That runs in /,
 * since the package fills its working directory with placeholder files. The arguments are the package, the file with
 * the settings (or nothing, for a trial), and the command.
 */
const LAUNCHER = `
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
const [entry, file, ...words] = process.argv.slice(1);
const { SandboxManager } = await import(entry);
const trial = { filesystem: { denyRead: [], allowWrite: [], denyWrite: [] }, network: { allowAllUnixSockets: true } };
const { bash = "bash", prefix = "true", ...config } = file ? JSON.parse(readFileSync(file, "utf8")) : trial;
const errors = file ? [] : SandboxManager.checkDependencies().errors;
if (errors.length > 0) {
  console.error(errors.join(", "));
  process.exit(1);
}
if (config.network.httpProxyPort) await SandboxManager.initialize(config);
else SandboxManager.updateConfig(config);
const quoted = words.map((word) => "'" + word.replaceAll("'", "'\\\\''") + "'");
const command = await SandboxManager.wrapWithSandbox([prefix, ...quoted].join(" "), bash, config);
spawn(bash, ["--norc", "-c", command], { stdio: "inherit" }).on("exit", async (code) => {
  await SandboxManager.reset();
  process.exit(code ?? 1);
});
`;

function entry(): string {
  return createRequire(import.meta.url).resolve(PACKAGE);
}

function launcher(): { args: string[]; env: Record<string, string> } {
  const args = ["--input-type=module", "--eval", LAUNCHER, "--", pathToFileURL(entry()).href];
  return { args, env: { PATH: systemFolders().join(delimiter) } };
}

async function trial(): Promise<string | undefined> {
  try {
    entry();
  } catch {
    return `${PACKAGE} is not installed`;
  }
  const { args, env } = launcher();
  return new Promise((resolve) => {
    execFile(process.execPath, args, { cwd: "/", env }, (error, _, stderr) => {
      resolve(
        error ? `sandbox-runtime does not work here (${oneLine(stderr, 200) || "it gave no reason"})` : undefined,
      );
    });
  });
}

async function listeningProxy(
  plan: SandboxPlan,
  hosts: string[],
): Promise<{ proxy: HostProxy; port: number; variables: Record<string, string> }> {
  const proxy = new HostProxy(hosts, plan);
  await once(proxy.server.listen(0, "127.0.0.1"), "listening");
  const { port } = proxy.server.address() as AddressInfo;
  return { proxy, port, variables: proxyVariables(hosts, IS_LINUX ? BRIDGE_PORTS[0] : port) };
}

/** `scratch` is a folder with a short path, for the sockets of sandbox-runtime. */
function launch(
  plan: SandboxPlan,
  scratch: string,
  way: { port: number; variables: Record<string, string> } | undefined,
): Promise<RunningSandbox> {
  const { control, settings } = plan;
  const bash = requiredProgram("bash");
  const proxies = Object.fromEntries(Object.entries(settings.env).filter(([name]) => PROXY.test(name)));
  const env = {
    ...confinedEnvironment(plan, proxies, { ...madeFolders(plan), control }),
    SHELL: bash,
    ...way?.variables,
  };
  const filesystem = pathRules(plan, env, way ? [scratch, process.execPath] : []);
  const route = way && { httpProxyPort: way.port, socksProxyPort: way.port, allowLocalBinding: true };
  // On Linux the host's sockets are hidden with their folders. The package's filter for them would start commands in a
  // second PID namespace, which /proc does not match.
  const sockets = IS_LINUX ? { allowAllUnixSockets: true } : { allowUnixSockets: filesystem.allowWrite };
  const network = { ...sockets, ...(networkOf(plan) !== true && { allowedDomains: [], deniedDomains: [], ...route }) };
  // In a file, out of sight of `ps`. `env -i` drops what sandbox-runtime sets.
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${quote(value)}\n`);
  writeFileSync(join(control, "enter"), `${exports.join("")}exec "$BASH" "$@"\n`, { mode: 0o600 });
  const prefix = `exec /usr/bin/env -i ${quote(bash)} --norc ${quote(join(control, "enter"))}`;
  const file = join(control, "rules.json");
  writeFileSync(file, JSON.stringify({ bash, prefix, filesystem, network }), { mode: 0o600 });
  const own = launcher();
  return startSupervisor(plan, {
    program: process.execPath,
    args: [...own.args, file],
    programEnv: { ...own.env, TMPDIR: scratch },
    env,
    killsOrphans: IS_LINUX,
  });
}

let probed: Promise<string | undefined> | undefined;

export const sandbox: Sandbox = {
  confines: true,
  remapsPaths: false,
  platform: "darwin",
  problem: () => (probed ??= trial()),
  fix: `Install ${PACKAGE} beside Perdure${IS_LINUX ? ", and bubblewrap, socat and ripgrep" : ""}.`,
  async start(given) {
    const plan = { ...given, control: realOf(given.control) ?? given.control };
    const hosts = networkOf(plan);
    const way = Array.isArray(hosts) ? await listeningProxy(plan, hosts) : undefined;
    const scratch = mkdtempSync(join(realOf(tmpdir()) ?? "/tmp", "perdure-"));
    const release = (): void => {
      way?.proxy.close();
      rmSync(scratch, { recursive: true, force: true });
    };
    try {
      const running = await launch(plan, scratch, way);
      void running.ended.then(release);
      const [port] = BRIDGE_PORTS;
      // On macOS the loopback is the host's, so the session's servers are there already.
      if (way && IS_LINUX)
        await new Relay(plan, running, way.proxy, {
          way: String(port),
          port,
          reserved: [...BRIDGE_PORTS],
          node: process.execPath,
        }).start();
      return running;
    } catch (error) {
      release();
      throw error;
    }
  },
};
