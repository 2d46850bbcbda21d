import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { tempDir } from "../support/temp.js";

const READERS = ["follow", "get", "list", "messages"].flatMap((how) => [`${how} here`, `${how} elsewhere`]);

/** Prints a mark at each moment of interest. Each reader looks at the session from inside a call that only reads. */
const PROGRAM = `
import { writeSync } from "node:fs";
import { defineTool, openRuntime } from "perdure";
import { scriptedModel } from "perdure/testing";
import { z } from "zod";

const [home, ...readers] = process.argv.slice(1);
const mark = (name) => writeSync(1, "<" + name + ">");
const input = z.object({ as: z.string() });
const reads = {
  follow: async (sessions, id) => {
    for await (const item of sessions.follow(id)) if (item.type === "caught_up") break;
  },
  get: (sessions, id) => sessions.get(id),
  list: (sessions) => sessions.list(),
  messages: (sessions, id) => sessions.messages(id),
};
async function run({ as }, { session }) {
  const [how, where] = as.split(" ");
  await reads[how]?.((where === "here" ? runtime : elsewhere).sessions(), session);
  mark(as);
}
const tools = [
  defineTool({ name: "look", description: "-", input, readOnly: true, afterCrash: "rerun", run }),
  defineTool({ name: "peek", description: "-", input, readOnly: true, afterCrash: "report", run }),
  defineTool({ name: "pay", description: "-", input, afterCrash: "rerun", run }),
];
const call = (name, as) => ({ calls: [{ name, args: { as } }] });
const model = scriptedModel([
  call("look", "harmless"),
  call("pay", "effect"),
  call("peek", "unrepeatable"),
  ...readers.map((reader) => call("look", reader)),
  "Done.",
]);
const runtime = await openRuntime({ home, model, tools });
const elsewhere = await openRuntime({ home });
const { id } = await runtime.session("a").get();
await runtime.sessions().send(id, { text: "Go." });
mark("acknowledged");
await runtime.sessions().wait(id);
mark("answered");
await Promise.all([runtime.close(), elsewhere.close()]);
`;

test.skipIf(process.platform !== "linux" || missing("strace"))(
  "by the system calls, only a harmless call starts while the log is not synced",
  async () => {
    const [home, trace] = [tempDir(), join(tempDir(), "trace")];
    const node = [process.execPath, "--input-type=module", "-e", PROGRAM, home, ...READERS];
    await promisify(execFile)("strace", ["-y", "-o", trace, "-e", "trace=write,pwrite64,fsync,fdatasync", ...node]);
    let isSynced = true;
    const marks: Record<string, boolean> = {};
    for (const line of readFileSync(trace, "utf8").split("\n")) {
      if (line.includes("perdure.db-wal>")) isSynced = /^f(data)?sync\(/.test(line);
      const mark = /^write\(1<.*"<(.*)>"/.exec(line)?.[1];
      if (mark) marks[mark] = isSynced;
    }
    const synced = ["acknowledged", "effect", "unrepeatable", ...READERS, "answered"];
    expect(marks).toEqual({ harmless: false, ...Object.fromEntries(synced.map((mark) => [mark, true])) });
  },
);
