import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Sessions } from "../../src/api/sessions.js";
import type { Settings } from "../../src/config/settings.js";
import { obedient, type TestRuntime, type TestRuntimeOptions, testRuntime } from "../support/runtime.js";
import type { Script } from "../support/script.js";
import { put, sh } from "../support/snapshots.js";

export { SAMPLED_SANDBOXES, sleeper } from "../../src/workspace/fixture.suite.js";

/** Obeys a message once, whatever notices and interrupted calls come with it or after it. */
const script: Script = (request) => {
  const { messages, lastUser } = request;
  const unanswered = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  if (unanswered.some(({ role, text }) => role === "user" && text.includes(lastUser)))
    return obedient({ ...request, results: [] });
  return request.results.join("\n") || "Noted.";
};

/** A runtime with one session, in a repository that has `files` committed. */
export async function project(
  sandbox: Settings["sandbox"],
  files: Record<string, string> = { "a.txt": "zero\n" },
  { settings, ...options }: TestRuntimeOptions = {},
) {
  const runtime = await testRuntime(script, { ...options, settings: { sandbox, ...settings } });
  sh(put(runtime.cwd, files), "git init -q -b main; git add -A; git commit -qm first");
  return { runtime, cwd: runtime.cwd, id: await runtime.create() };
}

export function read(root: string, path: string) {
  return readFileSync(join(root, path), "utf8");
}

export async function headOf(runtime: TestRuntime, session: string) {
  return (await runtime.sessions.get(session)).head;
}

/** All that the model saw in its latest request. */
export function seen(runtime: TestRuntime) {
  const { system, messages } = runtime.model.requests.at(-1)!;
  return [system, ...messages.map(({ text }) => text)].join("\n");
}

export function startJob(runtime: TestRuntime, session: string, name: string, command: string, kind = "service") {
  // A service that says nothing is given a second to start.
  return runtime.use(session, "job", { action: "start", name, kind, command: `echo up; ${command}` });
}

/** Makes a request in a process that dies at a write, named or counted, and starts the next process. */
export async function cutOff(runtime: TestRuntime, at: string | number, request: (on: Sessions) => Promise<unknown>) {
  let [points, died] = [0, false];
  await runtime.restart((point) => {
    died = typeof at === "number" ? points++ === at : point.startsWith(at);
    return died;
  });
  await request(runtime.sessions).catch((error) => {
    if (!died) throw error;
  });
  if (typeof at === "string") expect(died).toBe(true);
  await runtime.crash();
}

/** Starts a command without waiting for its end. */
export function begin(runtime: TestRuntime, session: string, command: string) {
  return runtime.sessions.send(session, { text: `shell ${JSON.stringify({ command })}` });
}
