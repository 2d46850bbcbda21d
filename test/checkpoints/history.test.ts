import { expect, test } from "vitest";
import { filesOf, put } from "../support/snapshots.js";
import { headOf, project } from "./support.js";

test("the history is a tree of turns, edits, rewinds and abandoned branches, and each point can be gone back to", async () => {
  const { runtime, id, cwd } = await project("none", { a: "0" });
  await runtime.shell(id, "printf 1 > a");
  const first = await headOf(runtime, id);
  put(cwd, { a: "between turns" });
  await runtime.shell(id, "printf 2 > a");
  await runtime.sessions.update(id, { name: "main" });
  put(cwd, { a: "by hand" });
  await runtime.sessions.rewind(id, { to: first });
  await runtime.sessions.exec(id, { command: "printf 3 > a" });
  const fork = await runtime.sessions.fork(id);
  await runtime.sessions.exec(fork.id, { command: "printf 4 > a" });
  await runtime.sessions.apply(fork.id);
  await runtime.sessions.rewind(id, { to: first, scope: "files" });
  await runtime.restart();

  const { points } = await runtime.sessions.history(id);
  const rows = [];
  for (const { seq, kind, label, parent, abandoned } of points) {
    await runtime.sessions.rewind(id, { to: seq });
    rows.push([kind, label, points.findIndex((point) => point.seq === parent), abandoned, filesOf(cwd).a]);
  }
  expect(rows).toEqual([
    ["start", "The start", -1, false, "0"],
    ["turn", 'shell {"command":"printf 1 > a"}', 0, false, "1"],
    ["hand_edits", "Your edits", 1, true, "between turns"],
    ["turn", 'shell {"command":"printf 2 > a"}', 2, true, "2"],
    ["tip", "Before the rewind", 3, true, "2"],
    ["hand_edits", "Your edits", 4, true, "by hand"],
    ["rewind", `Rewound to entry ${first}`, 1, false, "1"],
    ["command", "$ printf 3 > a", 6, false, "3"],
    ["apply", `perdure apply ${fork.id}`, 7, false, "4"],
    ["rewind", `Rewound the files to entry ${first}`, 8, false, "1"],
  ]);
  const ofFork = (await runtime.sessions.history(fork.id)).points;
  expect(ofFork.slice(0, 8)).toEqual(points.slice(0, 8));
  expect(ofFork.slice(8).map(({ kind }) => kind)).toEqual(["fork", "command"]);
});

test("imported turns, which no entry ends, are points too", async () => {
  const { runtime, id } = await project("none");
  const said = (text: string) => ({ type: "said", text, source: { kind: "person" } }) as const;
  await runtime.store.append(id, [said("one"), { type: "notice", audience: "both", text: "More." }, said("two")]);
  expect((await runtime.sessions.history(id)).points).toMatchObject([
    { seq: 1, kind: "start" },
    { seq: 3, kind: "turn", label: "one" },
    { seq: 4, kind: "turn", label: "two", parent: 3 },
  ]);
});
