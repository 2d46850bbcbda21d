import fc from "fast-check";
import { expect, test } from "vitest";
import type { Sessions } from "../../src/api/sessions.js";
import { CHAOS } from "../support/sizes.js";
import { filesOf, put } from "../support/snapshots.js";
import { transferBench } from "../transfer/bench.js";
import { cutOff } from "./support.js";

const step = fc.record({
  edit: fc.option(fc.constantFrom("a", "b", "d/c")),
  operation: fc.constantFrom("rewind", "rewind", "rewind files", "exec", "apply", "fork", "gc", "import"),
  /** The write at which the process dies. It survives a number past its last. */
  diesAt: fc.nat(14),
  pick: fc.nat(),
});

test("no operations, crashes and hand edits put any content out of the history's reach", async () => {
  const property = fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 12 }), async (steps) => {
    const bench = await transferBench();
    const { runtime } = bench;
    const [cwd, id] = [put(runtime.cwd, { a: "first" }), await runtime.create()];
    await runtime.shell(id, "printf second > b");
    const written = new Set(["first", "second"]);
    for (const [turn, { edit, operation, diesAt, pick }] of steps.entries()) {
      // Content that a person overwrites before any snapshot was never saved, so an edit adds to the file.
      if (edit) put(cwd, { [edit]: `${filesOf(cwd)[edit] ?? ""} hand${turn}` });
      if (edit) written.add(`hand${turn}`);
      const { points } = await runtime.sessions.history(id);
      const to = points[pick % points.length]!.seq;
      const fork = ["apply", "fork"].includes(operation) && (await runtime.sessions.fork(id, { at: to })).id;
      const change = { command: `printf fork > fork${turn}` };
      if (fork && operation === "apply") await runtime.sessions.exec(fork, change);
      const requests: Record<typeof operation, (sessions: Sessions) => Promise<unknown>> = {
        rewind: (sessions) => sessions.rewind(id, { to }),
        "rewind files": (sessions) => sessions.rewind(id, { to, scope: "files" }),
        exec: (sessions) => sessions.exec(id, { command: "rm -rf a b d" }),
        apply: (sessions) => sessions.apply(fork as string),
        fork: (sessions) => sessions.exec(fork as string, change),
        gc: (sessions) => sessions.gc(),
        import: async () => bench.importFile(await bench.export(id)),
      };
      await cutOff(runtime, diesAt, requests[operation]);
    }

    await runtime.sessions.exec(id, { command: "true" });
    await runtime.sessions.gc();
    for (const { seq } of (await runtime.sessions.history(id)).points) {
      await runtime.sessions.rewind(id, { to: seq });
      for (const word of Object.values(filesOf(cwd)).join(" ").split(" ")) written.delete(word);
    }
    expect([...written]).toEqual([]);
  });
  await fc.assert(property, { numRuns: CHAOS ? 25 : 1, endOnFailure: true });
});
