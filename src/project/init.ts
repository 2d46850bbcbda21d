import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import type { ProjectRequest } from "../api/project-views.js";
import { hasCode, PerdureError } from "../base/errors.js";
import { hashOf } from "../base/secrets.js";
import { decodeText, isBinary } from "../config/text-file.js";
import { anchorAt, recover, requireClean, uncommitted } from "./adopt.js";
import { takeTurn, tell } from "./agent.js";
import { Backlog } from "./backlog.js";
import { type FeatureList, faultIn, parseList } from "./feature-list.js";
import { LIST, PROGRESS, readPlainFile, replaceFile, SETUP } from "./files.js";
import { Git } from "./git.js";
import { type Harness, orMissing, Stop } from "./harness.js";
import { work } from "./job.js";
import { failureText, initRequest, nextBatch } from "./prompts.js";
import type { Job } from "./state.js";
import type { Services } from "./status.js";
import { verify } from "./verify.js";

interface Spec {
  text: string;
  hash: string;
  /** Its path in the project, when it is there. */
  inside: string | undefined;
}

const SPEC_BYTES = 1_000_000;
const SPEC_COPY = "project_spec.md";
const MOST_TURNS = 200;

function isFile(directory: string, name: string): boolean {
  return lstatSync(join(directory, name), { throwIfNoEntry: false })?.isFile() ?? false;
}

function readSpec(path: string | undefined, directory: string): Spec {
  if (path === undefined) throw new PerdureError("invalid", "An init needs `spec`, the path of the spec.");
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile())
    throw new PerdureError("not_found", `${path} is not a file. Give the path of a text file that says what to build.`);
  if (stats.size > SPEC_BYTES) throw new PerdureError("limit", `The spec is over the limit of ${SPEC_BYTES} bytes.`);
  const bytes = readFileSync(path);
  const text = decodeText(bytes).trim();
  if (isBinary(bytes) || text === "") throw new PerdureError("invalid", `${path} holds no text.`);
  const from = relative(directory, realpathSync(path));
  return { text, hash: hashOf(text), inside: from.startsWith("../") ? undefined : from };
}

/** Makes the directory a repository of its own, by which the project is known. */
export async function prepareDirectory({ sessions }: Services, request: ProjectRequest): Promise<void> {
  const directory = existsSync(request.directory) ? realpathSync(request.directory) : request.directory;
  const spec = readSpec(request.spec, directory);
  if (!existsSync(directory)) mkdirSync(directory, { recursive: true });
  if (!statSync(directory).isDirectory()) throw new PerdureError("invalid", `${request.directory} is not a directory.`);
  // Git makes `objects` last. In a linked work tree, .git is a file.
  if (existsSync(join(directory, ".git", "objects")) || isFile(directory, ".git")) return;
  const others = readdirSync(directory).filter((name) => name !== ".git" && name !== spec.inside?.split("/")[0]);
  const advice = `${directory} is no git repository: run git init there and commit, or choose an empty directory.`;
  if (others.length > 0) throw uncommitted(others, advice);
  const toolchain = request.session?.toolchain;
  const { id } = await sessions.create({ cwd: directory, model: "offline", tools: [], toolchain });
  await new Git(sessions, id, { branch: "", good: null }).create().finally(() => sessions.delete(id));
}

/** A new feature list must meet stricter rules than an existing one. */
function checkNew(list: FeatureList): void {
  if (list.path.length > 0) throw faultIn(list, [], "the file must hold a bare array.");
  for (const { index, hasOwnId, category, steps, item, passes } of list.features) {
    const missing = Object.entries({ id: hasOwnId, category, description: item.description, steps: steps.length }).find(
      ([, has]) => !has,
    );
    if (missing) throw faultIn(list, [index], `feature ${index + 1} needs "${missing[0]}".`);
    if (passes || item.passes !== false)
      throw faultIn(list, [index], `"passes" of feature ${index + 1} must be false.`);
  }
}

/** Takes the list if it is valid and has kept every earlier feature. Otherwise says what is wrong. */
function takeBatch(harness: Harness): string | undefined {
  try {
    const bytes = readPlainFile(harness.directory, LIST);
    if (!bytes) return `There is no ${LIST}.`;
    const list = parseList(bytes);
    checkNew(list);
    const lost = harness.list?.features.find(({ id }) => !list.features.some((feature) => feature.id === id));
    if (lost && harness.list) {
      replaceFile(harness.directory, LIST, harness.list.bytes);
      return `Feature ${lost.id} was gone from ${LIST}, so the last valid list was put back. Append to it.`;
    }
    harness.trust(list);
    return undefined;
  } catch (error) {
    if (hasCode(error, "invalid", "limit")) return error.message;
    throw error;
  }
}

async function problemWithWhole(harness: Harness, job: Job): Promise<string | undefined> {
  const backlog = new Backlog(harness.list?.features ?? [], new Map());
  const stuck = backlog.features.find((feature) => backlog.obstacleTo(feature));
  if (stuck) return `Feature ${stuck.id} could never start. ${backlog.obstacleTo(stuck)}`;
  const absent = [SETUP, PROGRESS].find((name) => !isFile(harness.directory, name));
  if (absent) return `There is no ${absent}. Write it.`;
  await harness.rest(job.session);
  await harness.exec(harness.keeper, `chmod +x ${SETUP}`);
  const failure = await verify(harness, harness.git, (await harness.git.stage()).tree, []);
  return failure && failureText(failure);
}

async function judgeBatch(harness: Harness, job: Job, least: number): Promise<void> {
  const before = harness.list?.features.length ?? 0;
  let problem = takeBatch(harness);
  const count = harness.list?.features.length ?? 0;
  if (count > before) {
    harness.say(`The list has ${count} features.`);
    job.failures = 0;
    return tell(harness, job, nextBatch(count, least));
  }
  problem ??= count < least ? nextBatch(count, least) : await problemWithWhole(harness, job);
  if (problem === undefined) {
    const landing = { tree: (await harness.git.stage()).tree, subject: `Plan ${count} features`, body: "" };
    return harness.update(job, { phase: "landing", landing });
  }
  const isLast = ++job.failures >= harness.maxAttempts;
  if (isLast) job.failures = 0;
  await tell(harness, job, `The harness can't accept this yet. ${problem}`);
  if (isLast) throw new Stop(`The initializer did not get it right in ${harness.maxAttempts} tries. ${problem}`);
}

async function begin(harness: Harness, spec: Spec): Promise<Job> {
  anchorAt(harness, await requireClean(harness, spec.inside));
  const blank = { list: undefined, tracks: new Map(), burnUp: [], forks: [] };
  Object.assign(harness.state, blank, { spec: spec.hash, specFile: spec.inside ?? SPEC_COPY });
  harness.list = undefined;
  harness.heartbeat.start();
  return harness.begin({ kind: "init" });
}

/** Has a session turn a spec into a feature list, and makes the first commit. Running it again goes on from a stop. */
export async function initialise(harness: Harness): Promise<void> {
  const { state, directory, request } = harness;
  const spec = readSpec(request.spec, directory);
  const least = request.features;
  if (state.job?.kind === "init") {
    const advice = `Give that spec, or drop it with: perdure delete ${state.job.session}`;
    if (state.spec !== spec.hash && (await harness.sessions.get(state.job.session).catch(orMissing)))
      throw new PerdureError("conflict", `An init from another spec is unfinished. ${advice}`);
    await recover(harness, state.job);
  }
  if (state.job?.kind !== "init" && (state.job || existsSync(join(directory, LIST)))) {
    if (state.spec === spec.hash) return harness.say("This project has been planned from this spec already.");
    throw new PerdureError("invalid", `${directory} has a ${LIST} already. Work on it with: perdure project run`);
  }
  const job = state.job ?? (await begin(harness, spec));
  for (let turns = 0; !job.landing; turns++) {
    if (turns > MOST_TURNS * 2) throw new Stop(`The list was still growing after ${MOST_TURNS} batches.`);
    if (job.phase === "agent") await takeTurn(harness, job);
    else if (job.phase === "judging") await judgeBatch(harness, job, least ?? 1);
    else {
      await harness.session(job.session, "initializer");
      if (!spec.inside) replaceFile(directory, SPEC_COPY, `${spec.text}\n`);
      harness.say(`Planning in ${job.session}`);
      await tell(harness, job, initRequest(spec.text, spec.inside ?? SPEC_COPY, least));
    }
  }
  await work(harness, job);
}
