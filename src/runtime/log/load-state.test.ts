import fc from "fast-check";
import { expect, test } from "vitest";
import { EMPTY_CONTEXT, foldContext } from "../../session/fold/context.js";
import { NO_USAGE } from "../../session/format/content.js";
import type { Entry } from "../../session/format/events.js";
import { contextFrom } from "./load-state.js";

const said = { text: "Hi", source: { kind: "person" } };
const call = { type: "call", nativeId: "a", name: "shell", args: {} };
const EVENTS = [
  () => ({ type: "input", ...said, delivery: "queue" }),
  () => ({ type: "delivered", ...said, input: 1, arrivedAt: 0 }),
  () => ({ type: "said", ...said }),
  () => ({ type: "notice", text: "Note", audience: "both" }),
  () => ({ type: "reply", model: "m", parts: [call], finish: "calls", usage: { ...NO_USAGE, input: 9 } }),
  (seq: number) => ({ type: "call_finished", call: `${seq - 1}.0`, status: "ok", output: "x".repeat(5000) }),
  (seq: number) => ({ type: "pruned", before: seq }),
  (seq: number) => ({ type: "pinned", message: seq - 1, text: "Keep" }),
];

test("loading a context gives what a plain fold does", () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...EVENTS), { maxLength: 60, size: "max" }), (events) => {
      const entries = events.map((event, at) => ({ ...event(at + 1), seq: at + 1, at }) as Entry);
      expect(contextFrom(entries)).toEqual(entries.reduce(foldContext, EMPTY_CONTEXT));
    }),
  );
});
