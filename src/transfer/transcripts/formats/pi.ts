import { isObject } from "../../../base/json.js";
import type { Finish, JsonObject, Usage } from "../../../session/format/content.js";
import { blocksOf, contentOf, countOf, idOf, objectOf, replyParts, skipUnknown, stringOf, timeOf } from "./fields.js";
import { type Format, PERSON, PROGRAM, type Reader, type Sink, type Step } from "./format.js";

const FINISHES = new Map<unknown, Finish>([
  ["length", "length"],
  ["aborted", "other"],
  ["error", "other"],
]);

function usageOf(usage: JsonObject): Usage {
  const [cacheRead, cacheWrite] = [countOf(usage.cacheRead), countOf(usage.cacheWrite)];
  const input = countOf(usage.input) + cacheRead + cacheWrite;
  return { input, output: countOf(usage.output), cacheRead, cacheWrite, cost: countOf(objectOf(usage.cost).total) };
}

function replySteps(message: JsonObject, sink: Sink): Step[] {
  const parts = replyParts(blocksOf(message.content, sink), sink);
  const [model, usage] = [stringOf(message.model) ?? "", usageOf(objectOf(message.usage))];
  const reply: Step = { kind: "reply", model, parts, usage, finish: FINISHES.get(message.stopReason) };
  const error = message.stopReason === "error" && stringOf(message.errorMessage);
  return error ? [reply, { kind: "notice", text: `The reply failed: ${error}` }] : [reply];
}

function messageSteps(message: JsonObject, sink: Sink): Step[] {
  switch (message.role) {
    case "user":
      return [{ kind: "said", source: PERSON, ...contentOf(message.content, sink) }];
    case "custom":
    case "hookMessage":
      return [{ kind: "said", source: PROGRAM, ...contentOf(message.content, sink) }];
    case "assistant":
      return replySteps(message, sink);
    case "toolResult": {
      const status = message.isError === true ? "error" : "ok";
      return [{ kind: "result", call: idOf(message.toolCallId) ?? "", status, ...contentOf(message.content, sink) }];
    }
    case "bashExecution": {
      const [command, output] = [stringOf(message.command) ?? "", stringOf(message.output) ?? ""];
      const exitCode = message.cancelled === true ? null : countOf(message.exitCode);
      return [{ kind: "command", command, output, exitCode, quiet: message.excludeFromContext === true }];
    }
    default:
      sink.lose("a message with no known role");
      return [];
  }
}

/** Version 1 has no ids, and names an entry by its position. */
function positionId(index: unknown): string {
  return `#${index}`;
}

function stepsOf(entry: JsonObject, sink: Sink): Step[] {
  const summary = stringOf(entry.summary) ?? "";
  switch (entry.type) {
    case "message":
      return messageSteps(objectOf(entry.message), sink);
    case "compaction":
      return [
        {
          kind: "compaction",
          summary,
          keepFrom: idOf(entry.firstKeptEntryId) ?? positionId(entry.firstKeptEntryIndex),
        },
      ];
    case "branch_summary":
      return [
        { kind: "said", source: { kind: "program", name: "summary of another branch" }, text: summary, files: [] },
      ];
    case "custom_message":
      return [{ kind: "said", source: PROGRAM, ...contentOf(entry.content, sink) }];
    case "session_info":
      sink.about.title = stringOf(entry.name);
      return [];
    default:
      skipUnknown(entry, sink);
      return [];
  }
}

function reader(sink: Sink): Reader {
  let position = 0;
  return {
    gap: () => void position++,
    record(entry: JsonObject): void {
      const id = idOf(entry.id) ?? positionId(position);
      position++;
      if (entry.type === "session") {
        sink.about.id ??= idOf(entry.id);
        sink.about.cwd ??= stringOf(entry.cwd);
        return;
      }
      const at = timeOf(entry.timestamp) ?? timeOf(objectOf(entry.message).timestamp);
      const parent = entry.parentId === null ? null : idOf(entry.parentId);
      sink.add({
        id,
        parent,
        at,
        aside: parent === undefined && entry.type !== "message",
        steps: stepsOf(entry, sink),
      });
    },
  };
}

export const pi: Format = {
  key: "pi",
  name: "pi",
  recognises: (record) =>
    (record.type === "session" && "id" in record && "cwd" in record) ||
    (record.type === "message" && isObject(record.message) && "role" in record.message),
  reader,
};
