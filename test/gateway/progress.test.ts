import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MASK } from "../../src/session/format/mask.js";
import { call } from "../cli/support.js";
import { collect, gate, testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";

test("a command's last lines and a sub-agent's step reach only followers that ask, and are not stored", async () => {
  const cwd = tempDir();
  const held = gate();
  const command = "seq 100; printf 'ghp_%036d\\n' 7; until [ -e go ]; do sleep 0.05; done";
  const { client } = await testGateway({
    script: ({ lastUser, results }) => {
      if (lastUser === "Look")
        return results.length === 0 ? call("glob", { pattern: "*.md" }) : { text: [held.opened, "Seen."] };
      if (results.length > 0) return "Done.";
      return lastUser === "Run" ? call("shell", { command }) : call("task", { prompt: "Look" });
    },
  });
  const { id } = await client.create({ cwd });
  const follow = () => collect((signal) => client.follow(id, { progress: true, signal })).items;
  const [asked, released] = [follow(), collect((signal) => client.follow(id, { signal })).items];
  const newest = (items: typeof asked) => items.findLast((item) => item.type === "progress");

  await client.send(id, { text: "Run" });
  const output = `92\n93\n94\n95\n96\n97\n98\n99\n100\n${MASK}`;
  await expect
    .poll(() => newest(asked))
    .toMatchObject({ output, call: expect.any(String), elapsedMs: expect.any(Number) });
  const late = follow();
  await expect.poll(() => newest(late)).toMatchObject({ output });
  writeFileSync(join(cwd, "go"), "");
  await client.wait(id);

  await client.send(id, { text: "Delegate" });
  const step = "thinking, after glob *.md";
  await expect.poll(() => newest(asked)).toMatchObject({ step });
  const later = follow();
  await expect.poll(() => newest(later)).toMatchObject({ step });
  held.open();
  const { head } = await client.wait(id);

  const stored = collect((signal) => client.follow(id, { progress: true, signal })).items;
  await expect
    .poll(() => [stored, released].map((items) => items.some((item) => "seq" in item && item.seq === head)))
    .toEqual([true, true]);
  expect([newest(stored), newest(released)]).toEqual([undefined, undefined]);
});
