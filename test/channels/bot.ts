import { expect, onTestFinished } from "vitest";
import { startChannels } from "../../src/channels/index.js";
import { loadSettings } from "../../src/config/load.js";
import { withProjects } from "../../src/project/project-agent.js";
import { pairingsOf } from "../../src/runtime/access/pairings.js";
import type { HostOptions } from "../../src/runtime/host.js";
import { OUTBOX } from "../../src/session/fold/projection.js";
import { openTestHost } from "../support/host.js";
import {
  envFor,
  type Person,
  type Place,
  type Platform,
  type PlatformName,
  startPlatform,
} from "../support/platforms/index.js";
import type { Saying } from "../support/platforms/platform.js";
import { type Script, type ScriptRequest, scriptedModel } from "../support/scripted-model.js";
import { tempDirFor } from "../support/temp.js";

/** `call NAME {json}` uses a tool and then reports its result. Anything else is echoed. */
export const obey: Script = ({ lastUser, results }) => {
  if (results.length > 0) return `result: ${results.join()}`;
  const [, name, args] = /call (\w+) (\{.*\})/s.exec(lastUser) ?? [];
  return name ? { calls: [{ name, args: JSON.parse(args!) }] } : `echo: ${lastUser}`;
};

export const call = (name: string, args: object) => `call ${name} ${JSON.stringify(args)}`;

export const wholePrompt = (request: ScriptRequest) => JSON.stringify(request.prompt);

/** A real host and its channels in this process, connected to one platform on loopback. */
export async function startBot(
  name: PlatformName,
  script = obey,
  variables: Record<string, string> = {},
  started?: Platform,
  tools?: HostOptions["tools"],
) {
  const platform = started ?? (await startPlatform(name));
  const home = tempDirFor(variables.PERDURE_SANDBOX);
  const env = { PATH: process.env.PATH, HOME: home, PERDURE_HOME: home, PERDURE_SANDBOX: "none" };
  const settings = loadSettings({}, { ...env, ...envFor(platform), ...variables });
  const model = scriptedModel(script);
  const log: string[] = [];
  const note = (line: string) => void log.push(line);
  const clock = { ahead: 0 };

  async function startNode() {
    const host = await withProjects(openTestHost, {
      settings,
      serve: true,
      models: [model],
      tools,
      warn: note,
      now: () => Date.now() + clock.ahead,
    });
    const channels = await startChannels(host, settings, { debug: note, info: note, warn: note, error: note });
    let closed: Promise<void> | undefined;
    const close = () => (closed ??= channels.close().then(() => host.close({ drainMs: 0 })));
    onTestFinished(close);
    return { host, close };
  }

  const bot = {
    platform,
    model,
    log,
    clock,
    startNode,
    ...(await startNode()),
    ownerOf: (person: Person) => `${name}-${platform.ids[person]}`,
    pairings: () => pairingsOf(bot.host.records),
    connected: () => expect.poll(() => platform.connections).toBe(1),
    drained: () => expect.poll(() => bot.host.records.list(OUTBOX)).toEqual([]),
    async sessionsOf(owner: string) {
      return (await bot.host.sessions(owner).list()).sessions;
    },
    /** The first message in `place` that holds `text`, once it has arrived. */
    async sees(place: Place, text: string, from = 0) {
      await expect.poll(() => platform.texts(place).slice(from)).toContainEqual(expect.stringContaining(text));
      return platform.posts
        .filter((post) => post.place === place && !post.file)
        .slice(from)
        .find((post) => post.text.includes(text))!;
    },
    /** Says something, and waits for a new message that holds `expected`. */
    async ask(person: Person, text: string, expected = "", saying: Saying = {}) {
      const place = saying.place ?? person;
      const from = platform.texts(place).length;
      await platform.say(person, text, saying);
      return bot.sees(place, expected, from);
    },
    /** `meanwhile` runs while nothing is connected. */
    async restart(meanwhile: () => unknown = () => {}) {
      await bot.close();
      await expect.poll(() => platform.connections).toBe(0);
      await meanwhile();
      Object.assign(bot, await startNode());
      await bot.connected();
    },
  };
  onTestFinished(({ task }) => {
    if (task.result?.state === "fail") console.error(log.join("\n"));
    expect(model.violations).toEqual([]);
  });
  await bot.connected();
  return bot;
}
