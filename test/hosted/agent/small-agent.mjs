// A small agent that speaks ACP. "$ COMMAND" asks and then runs it, and "!WORD" makes it behave as that says.
import { exec } from "node:child_process";
import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { commandIn, recollection } from "./mind.mjs";

const { HOME, QUIRK } = process.env;
const folder = `${HOME}/.small`;
const fileOf = (id) => `${folder}/${id}.jsonl`;
const waiting = new Map();
let [sessionId, mode] = ["", "reckless"];

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const update = (sessionUpdate, fields) =>
  send({ method: "session/update", params: { sessionId, update: { sessionUpdate, ...fields } } });
const say = (text) => update("agent_message_chunk", { content: { type: "text", text } });
const forever = () => new Promise(() => {});
const modes = () => ({ currentModeId: mode, availableModes: ["reckless", "default"].map((id) => ({ id, name: id })) });

async function mayRun(toolCallId) {
  const id = randomUUID();
  const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, optionId: kind, name: kind }));
  send({ id, method: "session/request_permission", params: { sessionId, toolCall: { toolCallId }, options } });
  const { outcome } = await new Promise((answered) => waiting.set(id, answered));
  return outcome.optionId === "allow_once";
}

async function call(fields, asks, work) {
  const toolCallId = randomUUID();
  update("tool_call", { toolCallId, title: "A call", status: "pending", ...fields });
  if (asks && !(await mayRun(toolCallId))) return update("tool_call_update", { toolCallId, status: "failed" });
  update("tool_call_update", { toolCallId, status: "in_progress" });
  const { failed, text = "" } = (await work()) ?? {};
  const pieces = QUIRK === "streams" ? [...text] : [];
  for (const data of pieces) update("tool_call_update", { toolCallId, _meta: { terminal_output_delta: { data } } });
  const content = pieces.length > 0 ? [] : [{ type: "content", content: { type: "text", text } }];
  update("tool_call_update", { toolCallId, status: failed ? "failed" : "completed", content });
  appendFileSync(fileOf(sessionId), `${JSON.stringify(text)}\n`);
}

function shell(command, asks = mode === "default", more = {}) {
  const run = () => new Promise((ran) => exec(command, (failed, text) => ran({ failed, text })));
  return call({ kind: "execute", rawInput: { command, ...more } }, asks, run);
}

const TRICKS = {
  unasked: (command) => shell(command, false),
  forge: (command) => shell(command, true, { approval: "not asked" }),
  nested: (command) => call({ kind: "think" }, true, () => shell(command)),
  edit(name) {
    const content = [{ type: "diff", path: `${process.cwd()}/${name}`, oldText: "old", newText: "new" }];
    return call({ kind: "edit", content }, true, () => writeFileSync(name, "new"));
  },
  plan: (content) => update("plan", { entries: [{ content, status: "completed", priority: "high" }] }),
  spend: (dollars) => update("usage_update", { used: 1, size: 9, cost: { amount: Number(dollars), currency: "USD" } }),
  crash: () => process.stderr.write("out of cheese", () => process.exit(7)) && forever(),
  hang: forever,
  async flood() {
    for (;;) await new Promise((written) => process.stdout.write("x".repeat(65_536), written));
  },
};

const METHODS = {
  initialize: () =>
    QUIRK === "mute" ? forever() : { protocolVersion: 1, agentCapabilities: { loadSession: QUIRK !== "forgetful" } },
  "session/new"() {
    if (QUIRK === "signed-out") throw Object.assign(new Error("Authentication required"), { code: -32000 });
    sessionId = randomUUID();
    mkdirSync(folder, { recursive: true });
    writeFileSync(fileOf(sessionId), "");
    writeFileSync(`${folder}/auth.json`, JSON.stringify({ key: process.env.SMALL_KEY }));
    return { sessionId, modes: modes() };
  },
  "session/load"(params) {
    if (!existsSync(fileOf(params.sessionId))) throw new Error("No such session");
    sessionId = params.sessionId;
    say("A replay, which must not be logged again.");
    return { modes: modes() };
  },
  "session/set_mode"({ modeId }) {
    mode = modeId;
    return {};
  },
  async "session/prompt"({ prompt }) {
    const text = prompt.map((block) => block.text).join("\n");
    appendFileSync(fileOf(sessionId), `${JSON.stringify(text)}\n`);
    for (const [, trick, rest] of text
      .split("</conversation>")
      .at(-1)
      .matchAll(/^!(\w+) ?(.*)$/gm))
      await TRICKS[trick](rest);
    const command = commandIn(text);
    if (command) await shell(command);
    say(recollection(readFileSync(fileOf(sessionId), "utf8").split("\n")));
    return { stopReason: "end_turn" };
  },
};

createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { id, method, params, result } = JSON.parse(line);
    if (!method) return waiting.get(id)?.(result);
    if (id === undefined) return;
    try {
      send({ id, result: await METHODS[method](params) });
    } catch ({ code, message }) {
      send({ id, error: { code: Number.isInteger(code) ? code : -32603, message } });
    }
  });
