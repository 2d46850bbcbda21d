import { execFile } from "node:child_process";
import { join } from "node:path";
import { requiredProgram, systemProgram } from "../../../base/system-program.js";
import { oneLine } from "../../../base/text.js";
import { baseEnvironment, writeGitIdentity } from "../environment.js";
import { CONTROL, homeOf, mountArguments } from "../mounts.js";
import type { Sandbox } from "../sandbox.js";
import { startSupervisor } from "../supervisor.js";

const ISOLATION = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"];
const PROXY = /^(https?|all|no)_proxy$/i;

let probed: Promise<string | undefined> | undefined;

function problem(): Promise<string | undefined> {
  probed ??= new Promise((resolve) => {
    const program = systemProgram("bwrap");
    if (!program) return resolve("bubblewrap is not installed");
    const args = [...ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"];
    execFile(program, args, { env: {} }, (error, _, stderr) => {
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

export const sandbox: Sandbox = {
  confines: true,
  remapsPaths: true,
  problem,
  fix:
    process.platform === "linux"
      ? "Install bubblewrap, and allow it user namespaces."
      : "Run Perdure in a Linux container or virtual machine.",
  start(plan) {
    const { settings, trusted } = plan;
    const proxies = Object.fromEntries(Object.entries(settings.env).filter(([name]) => PROXY.test(name)));
    const bash = requiredProgram("bash");
    const own = { HOME: homeOf(plan), TMPDIR: "/tmp", SHELL: bash, GIT_CONFIG_SYSTEM: join(CONTROL, "gitconfig") };
    const env = { ...baseEnvironment(plan, proxies), ...own };
    writeGitIdentity(plan);
    const mounts = mountArguments(plan, env);
    const options = [
      ...ISOLATION,
      ...(settings.network && (trusted || settings.ownerNetwork) ? ["--share-net"] : []),
      ...mounts,
      ...(plan.frozen ? frozen(mounts) : []),
      ...["--chdir", "/", "--clearenv"],
      ...Object.entries(env).flatMap((variable) => ["--setenv", ...variable]),
    ];
    const input = options.map((option) => `${option}\0`).join("");
    return startSupervisor(plan, {
      program: requiredProgram("bwrap"),
      args: ["--args", "3", bash],
      programEnv: {},
      input,
      env,
      control: CONTROL,
      killsOrphans: true,
    });
  },
};
