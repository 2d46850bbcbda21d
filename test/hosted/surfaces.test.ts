import { readdirSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { tryWays } from "../../src/api/ways.js";
import { startChannels } from "../../src/channels/index.js";
import { loadSettings } from "../../src/config/load.js";
import type { HostOptions } from "../../src/runtime/host.js";
import { markdownOf } from "../../src/transfer/export/markdown.js";
import { openTestHost } from "../support/host.js";
import { startPlatform } from "../support/platforms/index.js";
import { obedient } from "../support/runtime.js";
import { scriptedModel } from "../support/scripted-model.js";
import { tempDir } from "../support/temp.js";
import { SMALL } from "./support.js";

const ignore = () => {};

async function open(variables: Record<string, string>, options: Partial<HostOptions>) {
  const home = tempDir();
  const env = { PATH: process.env.PATH, HOME: home, PERDURE_HOME: home, PERDURE_SANDBOX: "none", ...variables };
  const settings = loadSettings({}, { ...env, PERDURE_HOSTED_AGENTS: JSON.stringify({ small: SMALL, other: SMALL }) });
  const host = await openTestHost({ settings, serve: true, warn: ignore, ...options });
  onTestFinished(() => host.close({ drainMs: 0 }));
  return { host, settings };
}

it("tries a task with another hosted agent and with ours, and applies one", async () => {
  const model = scriptedModel(obedient);
  const { host } = await open({ PERDURE_APPROVE: "auto" }, { models: [model] });
  const sessions = host.sessions("admin");
  const cwd = tempDir();
  const { id } = await sessions.create({ agent: "small", cwd });
  await sessions.wait(id, { input: (await sessions.send(id, { text: "#wone\n$ touch before" })).seq });
  const text = '$ touch hosted\nshell {"command":"touch ours"}';
  const ways = await tryWays(sessions, id, text, [{}, { agent: "other" }, { agent: "coding" }]);
  const ended = ways.map(async ({ fork, input }) => [
    (await sessions.wait(fork.id, { input })).text,
    (await sessions.get(fork.id)).agent,
    (await sessions.compare(fork.id)).files.map(({ path }) => path),
  ]);
  expect(await Promise.all(ended)).toEqual([
    ["I remember: #wone", "small", ["hosted"]],
    ["I read: #wone", "other", ["hosted"]],
    [expect.any(String), null, ["ours"]],
  ]);
  await sessions.apply(ways[1]!.fork.id);
  expect([readdirSync(cwd).sort(), model.violations]).toEqual([["before", "hosted"], []]);
  await expect(sessions.fork(id, { model: "offline" })).rejects.toThrow("hostedAgents.small.env");
});

it("serves a chat as the default agent, wakes for a schedule, and is searched and exported", async () => {
  const platform = await startPlatform("telegram");
  const { host, settings } = await open(platform.env, { hostedDefault: "small" });
  await host.admin().pair({ code: `telegram:${platform.ids.ana}`, owner: "admin" });
  const channels = await startChannels(host, settings, { debug: ignore, info: ignore, warn: ignore, error: ignore });
  onTestFinished(() => channels.close());
  const sees = (place: "ana" | "group", text: string) =>
    expect.poll(() => platform.texts(place).join()).toContain(text);
  const sessions = host.sessions("admin");
  expect((await sessions.agents()).map(({ name }) => name).slice(0, 2)).toEqual(["small", "coding"]);

  await platform.say("ana", "#wone\n$ echo printed");
  await sees("ana", "asks to use shell");
  platform.press("ana", platform.posts.find(({ buttons }) => buttons.length > 0)!, "Allow");
  await sees("ana", "I remember: #wone");
  const [session] = (await sessions.list()).sessions;
  await sessions.sleep(session!.id);
  await sessions.gc();
  await sessions.schedule(session!.id, { prompt: "#wtwo", at: "1s" });
  await sees("ana", "I remember: #wone #wtwo");

  expect(await sessions.search("remember")).toHaveLength(2);
  let markdown = "";
  for await (const part of markdownOf(sessions, session!)) markdown += part;
  expect(markdown).toMatch(/echo printed.*printed.*I remember/s);

  await platform.say("ana", "Hello", { place: "group" });
  await sees("group", "in no group");
});
