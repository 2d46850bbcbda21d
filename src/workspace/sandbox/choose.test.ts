import { expect, onTestFinished, test, vi } from "vitest";
import { SANDBOXES } from "../fixture.suite.js";
import { admit, chooseSandbox } from "./choose.js";
import { sandbox as bubblewrap } from "./kinds/bubblewrap.js";

function breakBubblewrap() {
  const problem = vi.spyOn(bubblewrap, "problem").mockResolvedValue("it is broken");
  onTestFinished(() => problem.mockRestore());
}

test("auto goes on unconfined with one warning, and refuses other owners", async () => {
  breakBubblewrap();
  const chosen = await chooseSandbox("auto");
  const warn = vi.fn();
  admit(chosen, true, warn);
  admit(chosen, true, warn);
  expect(chosen.name).toBe("none");
  expect(warn.mock.calls).toEqual([[expect.stringContaining("all your rights: it is broken")]]);
  expect(() => admit(chosen, false, warn)).toThrow("need a sandbox");
});

test("a sandbox that was asked for by name has no fallback", async () => {
  breakBubblewrap();
  const chosen = await chooseSandbox("bubblewrap");
  expect(() => admit(chosen, true, () => {})).toThrow("can't start: it is broken");
});

test.skipIf(!SANDBOXES.includes("sandbox-runtime"))("auto takes sandbox-runtime on macOS", async () => {
  expect((await chooseSandbox("auto", "darwin")).name).toBe("sandbox-runtime");
});
