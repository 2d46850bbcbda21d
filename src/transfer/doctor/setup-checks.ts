import { access, constants, stat, statfs } from "node:fs/promises";
import { join } from "node:path";
import { codeOf, messageOf } from "../../base/errors.js";
import { runGit } from "../../base/git.js";
import { outgoing } from "../../base/network/outgoing.js";
import { systemProgram } from "../../base/system-program.js";
import { CHANNELS, type ConfiguredChannel, configuredChannels } from "../../config/channels.js";
import { secretValues } from "../../config/secrets.js";
import type { Settings } from "../../config/settings.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import { createModels } from "../../model/models.js";
import { createMasker } from "../../session/format/mask.js";
import { homesFolder } from "../../workspace/homes.js";
import { chooseSandbox } from "../../workspace/sandbox/choose.js";
import { measure } from "../../workspace/session-folder.js";
import { namesIn } from "../../workspace/snapshots/durable.js";
import { type Check, failed, ok, warning } from "./check.js";
import { checkHostedAgents } from "./hosted-checks.js";
import { checkNetwork } from "./network-checks.js";

const OLDEST_NODE = "20.19";
const LEAST_FREE_BYTES = 500e6;
const CONNECT_MS = 30_000;

export function checkNode(version: string): Check {
  const isOld = version.localeCompare(OLDEST_NODE, "en", { numeric: true }) < 0;
  return isOld
    ? failed("node", `${version} is too old.`, `Install Node ${OLDEST_NODE} or newer.`)
    : ok("node", version);
}

async function checkGit(): Promise<Check> {
  const fix = "Install git. Snapshots, fork, rewind and export need it.";
  const git = systemProgram("git");
  if (!git) return failed("git", "It is not installed.", fix);
  return runGit(["--version"]).then(
    (output) => ok("git", output.toString().replace("git version", "").trim()),
    (error: unknown) => failed("git", `${git} does not run: ${messageOf(error)}`, fix),
  );
}

async function checkSandbox(settings: Settings): Promise<Check> {
  const { name, sandbox, problem, insteadOf } = await chooseSandbox(settings.sandbox);
  const fix = `${(insteadOf?.sandbox ?? sandbox).fix ?? ""} Or set PERDURE_SANDBOX=none to go without.`;
  if (problem) return failed("sandbox", `No command can run: ${problem}.`, fix);
  if (sandbox.confines) return ok("sandbox", `${name} works`);
  const exposed = "Commands run with all your rights";
  if (insteadOf) return warning("sandbox", `${exposed}: ${insteadOf.problem}.`, fix);
  const unset = "Unset PERDURE_SANDBOX to use one.";
  return warning("sandbox", `${exposed}, since the sandbox is set to ${name}.`, unset);
}

async function checkModel(
  settings: Settings,
  name: string,
  given: string | undefined,
  connect: boolean,
): Promise<Check> {
  const models = createModels(settings);
  const id = given ?? models.defaultId;
  if (id === undefined) return warning(name, "No provider is set up.", CONNECT_ADVICE);
  const problem = models.problem(id);
  if (problem !== undefined) return failed(name, `${id} can't be used.`, problem);
  if (!connect) return ok(name, `${id} is set up (--connect tries it)`);
  const prompt = [{ role: "user" as const, content: [{ type: "text" as const, text: "Reply with OK." }] }];
  const outcome = await (await models.get(id)).generate({ prompt, tools: [], signal: AbortSignal.timeout(CONNECT_MS) });
  if (outcome.kind === "reply") return ok(name, `${id} answers`);
  const { kind, message } =
    outcome.kind === "failure" ? outcome.failure : { kind: "transient", message: "No answer came in time." };
  const fix =
    kind === "auth"
      ? "Check the provider's key, and its credit."
      : "Check the model's name, the base URL and the network.";
  return failed(name, `${id}: ${message}`, fix);
}

async function channelProblem(
  settings: Settings,
  { name, apiUrl, tokens: [token = ""] }: ConfiguredChannel,
): Promise<string | undefined> {
  const { path, ...init } = CHANNELS[name].probe(token);
  try {
    const response = await outgoing(settings).fetch(apiUrl + path, {
      ...init,
      redirect: "error",
      signal: AbortSignal.timeout(CONNECT_MS),
    });
    const body = (await response.json().catch(() => undefined)) as { ok?: unknown } | undefined;
    return response.ok && body && body.ok !== false
      ? undefined
      : `The platform refused the token (HTTP ${response.status}).`;
  } catch (error) {
    return `The platform can't be reached: ${messageOf((error instanceof Error && error.cause) || error)}`;
  }
}

async function checkChannel(settings: Settings, channel: ConfiguredChannel, connect: boolean): Promise<Check> {
  const { name, missing } = channel;
  if (missing) return failed(name, missing, "Set all its tokens. See docs/channels.md.");
  const problem = connect && (await channelProblem(settings, channel));
  if (problem) return failed(name, problem, `Check ${CHANNELS[name].tokens[0]} and the network. See docs/channels.md.`);
  const { allow } = settings.channels[name];
  const who =
    allow.length > 0
      ? `${allow.length} allowed by id, and those who are paired`
      : "only those who are paired may write";
  return ok(name, `${connect ? "the token works" : "set up (--connect tries it)"}; ${who}`);
}

async function checkPermissions({ home }: Settings): Promise<Check> {
  const name = "permissions";
  const open: string[] = [];
  for (const path of [home, ...["perdure.db", "token"].map((file) => join(home, file))]) {
    try {
      await access(path, constants.R_OK | constants.W_OK);
      if ((await stat(path)).mode & 0o077) open.push(path);
    } catch (error) {
      if (codeOf(error) === "ENOENT") continue;
      return failed(
        name,
        `You can't read and write ${path} (${codeOf(error)}).`,
        "Make it yours with chown and chmod, or set PERDURE_HOME.",
      );
    }
  }
  if (open.length === 0) return ok(name, `${home} is private`);
  return warning(name, `Other users may read ${open.join(", ")}.`, "Take their access away with chmod go-rwx.");
}

async function checkDisk({ home }: Settings): Promise<Check[]> {
  const disk = await statfs(home).catch(() => undefined);
  if (!disk) return [];
  const free = disk.bavail * disk.bsize;
  const found = `${(free / 1e9).toFixed(1)} GB free`;
  return [
    free < LEAST_FREE_BYTES ? warning("disk", found, "Free some space, or run `perdure gc`.") : ok("disk", found),
  ];
}

async function checkHomes({ home }: Settings): Promise<Check[]> {
  const folder = homesFolder(home);
  const { length } = await namesIn(folder).catch(() => []);
  if (length === 0) return [];
  const size = ((await measure(folder, false)).bytes / 1e6).toFixed(1);
  return [ok("sandbox homes", `${length} in ${folder}, ${size} MB. \`perdure gc\` frees those that no session has`)];
}

/** With `connect`, each model gets one short request, and each chat platform is asked about its token. */
export async function checkSetup(settings: Settings, connect: boolean): Promise<Check[]> {
  const channels = configuredChannels(settings).map((channel) => checkChannel(settings, channel, connect));
  const checks = await Promise.all([
    checkNode(process.versions.node),
    checkGit(),
    checkSandbox(settings),
    checkModel(settings, "model", undefined, connect),
    settings.summaryModel ? checkModel(settings, "summary model", settings.summaryModel, connect) : [],
    settings.fallbackModel ? checkModel(settings, "fallback model", settings.fallbackModel, connect) : [],
    channels.length > 0 ? Promise.all(channels) : ok("channels", "none are set up"),
    checkHostedAgents(settings),
    checkNetwork(settings, connect),
    checkPermissions(settings),
    checkDisk(settings),
    checkHomes(settings),
  ]);
  const mask = createMasker(secretValues(settings));
  return checks.flat().map((check) => ({ ...check, found: mask(check.found) }));
}
