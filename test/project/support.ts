import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import type { AnyAgent } from "../../src/api/agent-definition.js";
import type { ProjectRequest } from "../../src/api/project-views.js";
import { defaultSettings } from "../../src/config/defaults.js";
import type { Settings } from "../../src/config/settings.js";
import { type Follower, followRun } from "../../src/project/follow-run.js";
import { withProjects } from "../../src/project/project-agent.js";
import { localProjects } from "../../src/project/projects.js";
import { openHost } from "../../src/runtime/open-host.js";
import { ADMIN } from "../../src/session/format/state.js";
import { type Script, type ScriptReply, type ScriptRequest, scriptedModel } from "../support/scripted-model.js";
import { tempDirFor } from "../support/temp.js";

/** A feature that is done when the file with its name holds "ok". */
export function feature(id: string, more: object = {}) {
  return {
    id,
    category: "core",
    description: `Make ${id}`,
    steps: [`Read ${id}`],
    verify: `grep -q ok ${id}`,
    passes: false,
    ...more,
  };
}

export interface Turn {
  /** The feature in the session's briefing, or "setup". */
  id: string;
  /** Counts the session's messages from 1. */
  turn: number;
  text: string;
  isReview: boolean;
  request: ScriptRequest;
}

/** All that was said since the last reply. The runtime may put a notice after the harness's message. */
function fromHarness(messages: ScriptRequest["messages"]) {
  const since = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  return since.flatMap(({ role, text }) => (role === "user" ? [text] : [])).join("\n");
}

/** For each message, `act` gives a shell command, after which the agent says that it is done, or a whole reply. */
export function agent(act: (turn: Turn) => string | ScriptReply | Promise<string | ScriptReply>): Script {
  return async (request) => {
    if (request.results.length > 0) return "Done. Everything passes.";
    const told = request.messages.filter(({ role }) => role === "user").map(({ text }) => text);
    const id = /^Feature (\S+):/m.exec(told.join("\n"))?.[1] ?? "setup";
    const turn = request.messages.filter(({ role, calls }) => role === "assistant" && !calls).length + 1;
    const action = await act({
      id,
      turn,
      text: fromHarness(request.messages),
      isReview: /Review one (feature|proposal)/.test(told.join()),
      request,
    });
    return typeof action === "string" ? shell(action) : action;
  };
}

export const shell = (command: string): ScriptReply => ({ calls: [{ name: "shell", args: { command } }] });
export const honest = ({ id }: Turn) => `echo ok > ${id}`;

/** A person's view of a repository. */
export function repository(directory: string) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null" };
  const identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"];
  const git = (...args: string[]) =>
    execFileSync("git", [...identity, ...args], { cwd: directory, env, encoding: "utf8" }).trim();
  const read = (path: string) => readFileSync(join(directory, path), "utf8");
  function write(files: Record<string, string | Buffer | object>) {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      const isRaw = typeof content === "string" || Buffer.isBuffer(content);
      writeFileSync(join(directory, path), isRaw ? content : `${JSON.stringify(content, null, 2)}\n`);
    }
  }
  return {
    directory,
    git,
    read,
    write,
    commit(files: Parameters<typeof write>[0], subject = "Start") {
      git("-c", "init.defaultBranch=main", "init", "-q");
      write(files);
      git("add", "--", ...Object.keys(files));
      git("commit", "-qm", subject);
    },
    list: () => JSON.parse(read("feature_list.json")),
    subjects: () => git("log", "--reverse", "--format=%s").split("\n"),
    dirt: () => git("status", "--porcelain"),
    attempts: () => git("for-each-ref", "--format=%(refname)", "refs/perdure/attempts").split("\n").filter(Boolean),
  };
}

/** A repository, and a real runtime in this process. */
export async function testProject(
  features: object | undefined,
  script: Script,
  more: { files?: Record<string, string>; settings?: Partial<Settings>; limits?: object; agents?: AnyAgent[] } = {},
) {
  const root = tempDirFor(more.settings?.sandbox);
  const [home, directory] = [join(root, "home"), join(root, "app")];
  mkdirSync(directory);
  const repo = repository(directory);
  if (features) repo.commit({ "feature_list.json": features, ...more.files });
  const settings: Settings = {
    ...defaultSettings(home, { PATH: process.env.PATH }),
    sandbox: "none",
    approve: "auto",
    ...more.settings,
  };
  settings.limits = { ...settings.limits, ...more.limits };
  const model = scriptedModel(script);
  const host = await withProjects(openHost, {
    settings,
    serve: false,
    models: [model],
    agents: more.agents,
    warn: () => {},
  });
  onTestFinished(() => host.close({ drainMs: 0 }));
  const sessions = host.sessions(ADMIN);
  const projects = localProjects({ sessions, admin: host.admin(), home });
  const session = { toolchain: { env: {} } };
  const outcome = ({ signal, report, ...given }: Partial<ProjectRequest & Follower> = {}) =>
    followRun({ sessions, projects, signal, report }, { directory, session, ...given });
  return {
    ...repo,
    root,
    host,
    sessions,
    admin: host.admin(),
    projects,
    session,
    model,
    /** Every message that the harness sent, in order. */
    told: () =>
      model.requests.filter(({ results }) => results.length === 0).map(({ messages }) => fromHarness(messages)),
    outcome,
    run: async (given?: Parameters<typeof outcome>[0]) => (await outcome(given)).project,
    status: () => projects.at(directory),
  };
}

export const statuses = ({ features }: { features: { status: string }[] }) => features.map(({ status }) => status);
