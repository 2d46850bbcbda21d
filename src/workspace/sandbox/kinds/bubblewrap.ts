import { execFile } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { requiredProgram, systemProgram } from "../../../base/system-program.js";
import { oneLine } from "../../../base/text.js";
import { APPARMOR_PROBLEM, appArmorFix, isAppArmorDenial } from "../apparmor.js";
import { confinedEnvironment } from "../confined-environment.js";
import { limitsOf } from "../limits.js";
import { CONTROL, mountArguments } from "../mounts.js";
import { networkOf, proxyVariables } from "../network/hosts.js";
import { homeOf } from "../own-folders.js";
import type { RunningSandbox, Sandbox, SandboxPlan } from "../sandbox.js";
import { startSupervisor } from "../supervisor.js";

const ISOLATION = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"];
const PROXY = /^(https?|all|no)_proxy$/i;

const NODE = "/run/perdure/node";
/** In the sandbox's own network, and unlikely to be a dev server's. */
const PROXY_PORT = 61_080;

let fix =
  process.platform === "linux"
    ? "Install bubblewrap, and allow it user namespaces."
    : "It needs Linux. On macOS, unset PERDURE_SANDBOX.";
let probed: Promise<string | undefined> | undefined;

function problem(): Promise<string | undefined> {
  probed ??= new Promise((resolve) => {
    const program = systemProgram("bwrap");
    if (!program) return resolve("bubblewrap is not installed");
    const args = [...ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"];
    execFile(program, args, { env: {} }, (error, _, stderr) => {
      if (error && isAppArmorDenial(stderr)) {
        fix = appArmorFix(program);
        return resolve(APPARMOR_PROBLEM);
      }
      resolve(error ? `bubblewrap does not work here (${oneLine(stderr || error.message, 200)})` : undefined);
    });
  });
  return probed;
}

/** Last of all, since bubblewrap first has to make mount points in these folders. */
function frozen(mounts: string[]): string[] {
  const writable = mounts.filter((path, at) => mounts[at - 2] === "--bind" && path !== "/tmp");
  return writable.flatMap((path) => ["--remount-ro", path]);
}

/** Files in /dev are memory that belongs to no process, and so escapes the limit. */
function withoutMemoryDisks({ control }: SandboxPlan): string[] {
  const folder = join(control, "shm");
  mkdirSync(folder, { mode: 0o700 });
  return ["--bind", folder, "/dev/shm", "--remount-ro", "/dev"];
}

async function connectProxy(plan: SandboxPlan, running: RunningSandbox, hosts: string[]): Promise<void> {
  const [{ HostProxy }, { Relay }] = await Promise.all([import("../network/proxy.js"), import("../network/relay.js")]);
  const proxy = new HostProxy(hosts, plan);
  // A socket's path may have 107 bytes, and the folder's has more.
  const folder = openSync(plan.control, "r");
  void running.ended.then(() => {
    proxy.close();
    closeSync(folder);
  });
  await once(proxy.server.listen(`/proc/self/fd/${folder}/proxy`), "listening");
  await new Relay(plan, running, proxy, {
    way: join(CONTROL, "proxy"),
    port: PROXY_PORT,
    reserved: [PROXY_PORT],
    node: NODE,
  }).start();
}

export const sandbox: Sandbox = {
  confines: true,
  remapsPaths: true,
  platform: "linux",
  problem,
  get fix(): string {
    return fix;
  },
  async start(plan) {
    const { settings } = plan;
    const network = networkOf(plan);
    const hosts = Array.isArray(network) ? network : undefined;
    const proxies = Object.fromEntries(Object.entries(settings.env).filter(([name]) => PROXY.test(name)));
    const bash = requiredProgram("bash");
    const seen = { home: homeOf(plan), tmp: "/tmp", control: CONTROL };
    const env = {
      ...confinedEnvironment(plan, proxies, seen),
      SHELL: bash,
      ...(hosts && proxyVariables(hosts, PROXY_PORT)),
    };
    const mounts = mountArguments(plan, env);
    const options = [
      ...ISOLATION,
      ...(network === true ? ["--share-net"] : []),
      ...(hosts ? ["--ro-bind", process.execPath, NODE] : []),
      ...mounts,
      ...(limitsOf(plan).memoryBytes ? withoutMemoryDisks(plan) : []),
      ...(plan.frozen ? frozen(mounts) : []),
      ...["--chdir", "/", "--clearenv"],
      ...Object.entries(env).flatMap((variable) => ["--setenv", ...variable]),
    ];
    const input = options.map((option) => `${option}\0`).join("");
    const running = await startSupervisor(plan, {
      program: requiredProgram("bwrap"),
      args: ["--args", "3", bash],
      programEnv: {},
      input,
      env,
      control: CONTROL,
      killsOrphans: true,
    });
    if (!hosts) return running;
    await connectProxy(plan, running, hosts).catch(async (error: unknown) => {
      await running.stop();
      throw error;
    });
    return running;
  },
};
