import { isObject } from "../../../base/json.js";
import type { JsonObject, ReplyPart } from "../../../session/format/content.js";
import { Prompts, typedPart } from "./codex-prompts.js";
import {
  callPart,
  contentOf,
  countOf,
  idOf,
  listOf,
  objectOf,
  parseObject,
  skipUnknown,
  stringOf,
  timeOf,
} from "./fields.js";
import type { Format, Reader, ResultStep, Sink, Step } from "./format.js";

const ENVELOPES = new Set(["session_meta", "response_item", "event_msg", "turn_context", "compacted"]);
const BARE_ITEM = /^(reasoning|\w+_call|\w+_output)$/;
const SUMMARY_OPENING = "Another language model started to solve this problem";
const MOST_WAITING_PROMPTS = 200;

/** Early Codex versions wrote this as line 1, and then items with no envelope. */
function isBareHeader(record: JsonObject): boolean {
  return record.type === undefined && "id" in record && "timestamp" in record && "instructions" in record;
}

/** The shell tools wrap their output in JSON, or put the exit code in a heading. */
function outputOf(output: unknown, sink: Sink): Pick<ResultStep, "text" | "files" | "status"> {
  const wrapper = typeof output === "string" && output.startsWith("{") ? parseObject(output) : output;
  const { output: inner, content, metadata, success } = objectOf(wrapper);
  const unwrapped = stringOf(inner) ?? (isObject(output) ? (content ?? JSON.stringify(output)) : output);
  const { text, files } = contentOf(unwrapped, sink);
  const heading = text.slice(0, 300).split(/^Output:/m)[0] ?? "";
  const exitCode =
    objectOf(metadata).exit_code ?? /^(?:Exit code:|Process exited with code) (-?\d+)/m.exec(heading)?.[1];
  return { text, files, status: success === false || Number(exitCode ?? 0) !== 0 ? "error" : "ok" };
}

class CodexReader implements Reader {
  readonly #prompts = new Prompts();
  #at: number | undefined;
  #model = "";
  #group = 0;
  #replying = false;
  #hasMeta = false;
  #counted = "";

  constructor(private readonly sink: Sink) {}

  record(record: JsonObject): void {
    this.#at = timeOf(record.timestamp) ?? this.#at;
    const payload = objectOf(record.payload);
    if (record.type === "session_meta") this.#meta(payload);
    else if (record.type === "response_item") this.#item(payload);
    else if (record.type === "event_msg") this.#event(payload);
    else if (record.type === "compacted") this.#compacted(payload);
    else if (record.type === "turn_context") this.#turn(payload);
    else if (isBareHeader(record)) this.#meta(record);
    else if (!("payload" in record || "record_type" in record)) this.#item(record);
    if (this.#prompts.size > MOST_WAITING_PROMPTS) this.#settlePrompts();
  }

  gap(): void {
    this.#prompts.noteGap();
  }

  end(): void {
    this.#prompts.noteGap();
    this.#settlePrompts();
  }

  /** Only the first `session_meta` counts. A later one is a parent's, or a repeat. */
  #meta({ id, cwd, source }: JsonObject): void {
    if (this.#hasMeta) return;
    this.#hasMeta = true;
    const spawnedBy = idOf(objectOf(objectOf(objectOf(source).subagent).thread_spawn).parent_thread_id);
    Object.assign(this.sink.about, { id: idOf(id), cwd: stringOf(cwd), spawnedBy });
  }

  #turn({ model, cwd }: JsonObject): void {
    this.#model = stringOf(model) ?? this.#model;
    this.sink.about.cwd ??= stringOf(cwd);
  }

  #settlePrompts(): void {
    for (const link of this.#prompts.take()) {
      this.#replying = false;
      this.sink.add(link);
    }
  }

  #add(step: Step): void {
    this.#settlePrompts();
    this.#replying = false;
    this.sink.add({ at: this.#at, steps: [step] });
  }

  /** Items in a row, with no result or prompt between them, are one reply. */
  #reply(part: ReplyPart, ...results: Step[]): void {
    this.#settlePrompts();
    if (!this.#replying) this.#group++;
    this.#replying = true;
    const parts = part.type === "call" || part.text !== "" ? [part] : [];
    const steps: Step[] = [{ kind: "reply", model: this.#model, parts }, ...results];
    this.sink.add({ at: this.#at, group: this.#group, steps });
  }

  #item(item: JsonObject): void {
    const type = stringOf(item.type) ?? ("role" in item ? "message" : "");
    const text = (content: unknown): string => contentOf(content, this.sink).text;
    const call = idOf(item.call_id ?? item.id) ?? "";
    if (type === "message") this.#message(item);
    else if (type === "reasoning") this.#reply({ type: "reasoning", text: text(item.content) || text(item.summary) });
    else if (type === "agent_message") this.#mail(item);
    else if (type === "web_search_call") {
      // The provider ran it, and the transcript has only its status.
      const status = item.status === "failed" ? "error" : "ok";
      const result: Step = { kind: "result", call, status, text: stringOf(item.status) ?? "", files: [] };
      this.#reply(callPart(call, "web_search", item.action), result);
    } else if (type.endsWith("_call")) {
      const input = typeof item.input === "string" ? { input: item.input } : (item.arguments ?? item.action);
      this.#reply(callPart(call, item.name ?? type.slice(0, -"_call".length), input));
    } else if (type.endsWith("_output")) {
      this.#add({ kind: "result", call, ...outputOf(item.output ?? JSON.stringify(item.tools), this.sink) });
    } else skipUnknown(item, this.sink);
  }

  #message({ role, content: blocks }: JsonObject): void {
    if (blocks === undefined || blocks === null) this.sink.lose("a message with no content");
    const content = contentOf(blocks, this.sink);
    if (role === "assistant") this.#reply({ type: "text", text: content.text });
    else if (role === "user") {
      this.sink.about.cwd ??= /^\s*<environment_context>\s*<cwd>(.+)<\/cwd>/.exec(content.text)?.[1];
      this.#prompts.add("item", content, this.#at);
    } else this.sink.add({ at: this.#at, steps: [{ kind: "notice", text: content.text }] });
  }

  #mail({ author, content, message }: JsonObject): void {
    const readable = Array.isArray(content) ? content.filter((block) => "text" in objectOf(block)) : content;
    const source = { kind: "agent", name: stringOf(author) } as const;
    this.#add({ kind: "said", source, ...contentOf(readable ?? message, this.sink) });
  }

  #event(event: JsonObject): void {
    const item = objectOf(event.item);
    if (event.type === "user_message") {
      this.#prompts.add("event", { text: stringOf(event.message) ?? "", files: [] }, this.#at);
    } else if (event.type === "item_completed" && item.type === "UserMessage") {
      const text = listOf(item.content).flatMap((block) => stringOf(objectOf(block).text) ?? []);
      this.#prompts.add("event", { text: text.join("\n"), files: [] }, this.#at);
    } else if (event.type === "token_count") this.#count(objectOf(event.info));
    else if (event.type === "thread_name_updated") this.sink.about.title = stringOf(event.thread_name);
    else if (event.type === "thread_rolled_back") {
      this.#settlePrompts();
      this.#replying = false;
      this.sink.rollBack(Math.floor(countOf(event.num_turns)));
    }
  }

  /** Codex repeats a token count, so one is new only when the total has changed. */
  #count({ total_token_usage: total, last_token_usage: last }: JsonObject): void {
    const counted = JSON.stringify(total ?? last);
    if (!isObject(last) || counted === this.#counted || this.#group === 0) return;
    this.#counted = counted;
    const [input, output] = [countOf(last.input_tokens), countOf(last.output_tokens)];
    const usage = { input, output, cacheRead: countOf(last.cached_input_tokens), cacheWrite: 0, cost: 0 };
    const steps: Step[] = [{ kind: "reply", model: this.#model, parts: [], usage }];
    this.sink.add({ at: this.#at, group: this.#group, steps });
  }

  #compacted({ message, replacement_history }: JsonObject): void {
    const texts = listOf(replacement_history).map((item) => {
      const blocks = listOf(objectOf(item).content);
      return typedPart(blocks.flatMap((block) => stringOf(objectOf(block).text) ?? []).join("\n"));
    });
    const summary = stringOf(message) || (texts.findLast((text) => text.startsWith(SUMMARY_OPENING)) ?? "");
    this.#add({ kind: "compaction", summary, keepTexts: texts.filter((text) => text !== "") });
  }
}

export const codex: Format = {
  key: "codex",
  name: "Codex",
  recognises: (record) =>
    (ENVELOPES.has(stringOf(record.type) ?? "") && isObject(record.payload)) ||
    isBareHeader(record) ||
    record.record_type === "state" ||
    (BARE_ITEM.test(stringOf(record.type) ?? "") && ("call_id" in record || "encrypted_content" in record)),
  reader: (sink) => new CodexReader(sink),
};
