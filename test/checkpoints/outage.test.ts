import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { StoreAway } from "../../src/store/errors.js";
import { project } from "./support.js";

test("a result waits for its checkpoint while the database is away, since another node would lose the step", async () => {
  const { runtime, cwd, id } = await project("none");
  const { records } = runtime.store;
  const put = records.put.bind(records);
  let refused = 0;
  vi.spyOn(records, "put").mockImplementation(async (...args) => {
    if (existsSync(join(cwd, "made")) && ++refused <= 2) throw new StoreAway("Can't reach the database.");
    return put(...args);
  });
  await runtime.use(id, "shell", { command: "export SEEN=1; touch made" });
  const [result] = await runtime.store.read(id, { types: ["call_finished"] });
  expect(result).toMatchObject({ status: "ok", checkpoint: { shell: expect.any(String) } });
  // The files as they are now, with the new one, are those of that checkpoint.
  expect((await runtime.sessions.diff(id, { to: result.seq })).files).toEqual([]);
  expect(refused).toBeGreaterThan(2);
});
