import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Limits } from "../../config/settings.js";
import { fixture, noBubblewrap, output, run, SAMPLED_SANDBOXES, sleeper } from "../fixture.suite.js";

const MB = 2 ** 20;

describe.each(SAMPLED_SANDBOXES)("limits in sandbox %s", (sandbox) => {
  async function limited(limits: Partial<Limits>) {
    const { open, root } = fixture(sandbox, (s) => (s.limits = { ...s.limits, ...limits }));
    const workspace = await open();
    const notesOf = async (command: string) => (await run(workspace, command, { timeoutMs: 20_000 })).notes.join();
    return { workspace, root, notesOf };
  }

  test("a file stops growing at the limit", async () => {
    const { root, notesOf } = await limited({ fileBytes: MB });
    expect(await notesOf("head -c 3000000 /dev/zero > big")).toContain("limits.fileBytes");
    expect(statSync(join(root, "big")).size).toBe(MB);
  });

  test("memory is bounded for one process, and for all together", async () => {
    const { workspace, notesOf } = await limited({ memoryBytes: 64 * MB });
    expect(await notesOf("dd if=/dev/zero of=/dev/null bs=100M count=1")).toContain("limits.memoryBytes");
    const holders = "for n in 1 2 3; do dd if=/dev/zero bs=30M count=1 | sleep 15 & done; wait";
    expect(await notesOf(holders)).toContain("together they passed limits.memoryBytes");
    expect(await output(workspace, "echo again")).toBe("again");
  });

  test("processes are bounded, and none is left", async () => {
    const { workspace, notesOf } = await limited({ processes: 10 });
    const { command, count } = sleeper();
    expect(await notesOf(`(for n in {1..30}; do ${command} & done; wait)`)).toContain("limits.processes");
    await workspace.close();
    await expect.poll(count).toBe(0);
  });
});

test.skipIf(noBubblewrap)(
  "other owners have limits by default, which they can't raise, and the admin has none",
  async () => {
    const { open } = fixture("bubblewrap");
    const theirs = await open({ trusted: false });
    const look =
      "ulimit -f 2000000 2>/dev/null; ulimit -u; ulimit -d; ulimit -f; stat -fc %T /dev/shm/ /tmp | uniq | wc -l; test -w /dev || echo sealed";
    expect(await output(theirs, look)).toBe("512\n2097152\n1048576\n1\nsealed");
    expect(await output(await open({ session: "session-admin" }), "ulimit -f")).toBe("unlimited");
  },
);
