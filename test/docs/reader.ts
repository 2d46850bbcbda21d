import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type Script, startFakeProvider } from "../support/fake-provider.js";
import { tempDir } from "../support/temp.js";
import { ROOT, read } from "./pages.js";

/** The packages that examples import. */
export const INSTALLED = "zod openai hono @hono rolldown ai @ai-sdk react react-dom @opentelemetry".split(" ");

const FEATURES = JSON.stringify([
  { id: "add", category: "core", description: "Adds", steps: ["Read add"], verify: "grep -q ok add", passes: false },
]);
const PLAN = `echo '${FEATURES}' > feature_list.json; echo true > init.sh; echo Plan > progress.md`;

/** It does just enough for each example's prompt to have its effect. */
const model: Script = ({ results, tools, lastUser }) => {
  const call = (name: string, args: Record<string, unknown>) => ({ calls: [{ name, args }] });
  if (tools.includes("billing"))
    return results.length > 0 ? call("result", { resolved: true }) : call("billing", { prompt: lastUser });
  if (results.length > 0) return `Done: ${results.join()}`;
  if (tools.includes("status")) return call("status", { order: 17 });
  if (lastUser === "Refund order 17 for 250") return call("refund", { order: 17, amount: 250 });
  if (tools.includes("refund")) return call("refund", { order: 1017 });
  if (tools.includes("weather")) return call("weather", { city: "Lisbon" });
  if (lastUser.includes("feature_list.json"))
    return call("shell", { command: /^Feature add:/m.test(lastUser) ? "echo ok > add" : PLAN });
  if (/failing test|SQLite/.test(lastUser)) return call("shell", { command: `echo '${lastUser}' >> work.txt` });
  return `You said: ${lastUser}`;
};

/** A reader's machine: a home directory, `perdure` on the PATH, and a project that has the package installed. */
export async function createReader({ withModel = true } = {}) {
  const root = tempDir();
  const cwd = join(root, "user", "project");
  const links = {
    "bin/perdure": join(ROOT, JSON.parse(read("package.json")).bin.perdure),
    "bin/node": process.execPath,
    "node_modules/perdure": ROOT,
    ...Object.fromEntries(INSTALLED.map((name) => [`node_modules/${name}`, join(ROOT, "node_modules", name)])),
  };
  for (const directory of [cwd, join(root, "bin"), join(root, "node_modules")])
    mkdirSync(directory, { recursive: true });
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(root, path));
  const provider = await startFakeProvider(model);
  onTestFinished(provider.close);
  const env: NodeJS.ProcessEnv = {
    PATH: `${join(root, "bin")}:${process.env.PATH}`,
    HOME: dirname(cwd),
    ...(withModel && provider.env),
  };
  /** The one change to an example: its fixed ports become those of this test's servers. */
  const ports: Record<string, string> = { 8080: new URL(provider.url).port };

  function start(language: string, source: string) {
    const code = source.replace(/(?<=127\.0\.0\.1:)\d+/g, (port) => ports[port] ?? expect.fail(`No server on ${port}`));
    const [program, ...args] =
      language === "js" ? ["node", "--input-type=module", "-e"] : ["bash", "-eo", "pipefail", "-c"];
    const child = spawn(program!, [...args, code], { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const seen = { output: "", code: undefined as number | null | undefined };
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding("utf8").on("data", (text) => (seen.output += text));
    const closed = once(child, "close").then(([code]) => {
      seen.code = code;
    });
    onTestFinished(() => {
      if (seen.code === undefined) process.kill(-child.pid!, "SIGKILL");
      return closed;
    });
    return { seen, closed };
  }

  const reader = {
    cwd,
    env,
    /** The gateway's, once `serve` has started it. */
    url: "",
    write(path: string, text: string) {
      mkdirSync(dirname(join(cwd, path)), { recursive: true });
      writeFileSync(join(cwd, path), text);
    },
    /** Gives all that it printed. Any command that fails, fails the test. */
    async run(code: string, language = "sh") {
      const { seen, closed } = start(language, code);
      await closed;
      expect(seen.code, `${code}\n\n${seen.output}`).toBe(0);
      expect(provider.violations).toEqual([]);
      return seen.output;
    },
    /** For what never ends by itself. */
    async runUntil(code: string, pattern: RegExp) {
      const { seen } = start("sh", code);
      await expect.poll(() => pattern.test(seen.output) || seen.code !== undefined).toBe(true);
      expect(seen.output).toMatch(pattern);
      return seen.output;
    },
    /** `code` ends with the command that starts the gateway. */
    async serve(code = "perdure serve") {
      const banner = await reader.runUntil(`${code} --port 0`, /token=\S+\s/);
      const [, port, token] = /:(\d+)\/workspace\?token=(\S+)/.exec(banner)!;
      ports[7370] = port!;
      env.PERDURE_TOKEN = token;
      reader.url = `http://127.0.0.1:${port}`;
    },
  };
  return reader;
}

export type Reader = Awaited<ReturnType<typeof createReader>>;
