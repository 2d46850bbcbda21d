import { expect, onTestFinished, test } from "vitest";
import type { SessionEvent } from "../../src/session/format/events.js";
import { openSqliteStore } from "../../src/store/sqlite/index.js";
import { obedient, testRuntime, tool } from "../support/runtime.js";

const STOPS: [string, SessionEvent][] = [
  ["a cancel", { type: "cancel_requested" }],
  ["an interrupt", { type: "input", text: "Stop.", source: { kind: "person" }, delivery: "interrupt" }],
];

test.each(STOPS)("a call does not start when %s from another process is stored just before", async (_, stop) => {
  let runs = 0;
  const tools = [tool("refund", () => ++runs, { needsApproval: true })];
  const runtime = await testRuntime(obedient, { settings: { approve: "ask" }, tools });
  const other = await openSqliteStore(runtime.settings.home);
  onTestFinished(() => other.close());
  const session = await runtime.create();
  const { pending } = await runtime.ask(session, "refund {}");

  const append = runtime.store.append.bind(runtime.store);
  let starts = 0;
  runtime.store.append = async (id, events, options) => {
    if (events.some(({ type }) => type === "call_started") && ++starts === 1) await other.append(id, [stop]);
    return append(id, events, options);
  };
  await runtime.sessions.settle(session, pending[0]!.id, { allow: true });
  await runtime.sessions.wait(session);

  expect({ runs, starts }).toEqual({ runs: 0, starts: 1 });
  expect(await runtime.calls(session)).toMatchObject([
    { status: "interrupted", output: "The run was stopped before this call began." },
  ]);
});
