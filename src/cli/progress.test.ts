import { expect, it, onTestFinished, vi } from "vitest";
import { calls } from "../session/builders.suite.js";
import { Progress } from "./progress.js";

it("shows the note that a model left in its reasoning before a call", () => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const reply = calls("read");
  const thought = { type: "reasoning" as const, text: "Long thoughts.\nReading the tests." };
  new Progress().show({ ...reply, seq: 3, at: 0, parts: [thought, ...reply.parts] });
  expect(write.mock.calls.join("")).toMatch(/^\S*Reading the tests\.\S*\n\S*> read/);
});
