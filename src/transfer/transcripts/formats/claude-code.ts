import { isObject } from "../../../base/json.js";
import type { JsonObject, Usage } from "../../../session/format/content.js";
import {
  blocksOf,
  contentOf,
  countOf,
  idOf,
  listOf,
  objectOf,
  replyParts,
  skipUnknown,
  stringOf,
  timeOf,
} from "./fields.js";
import { type Format, type Link, MAIN_THREAD, PERSON, PROGRAM, type Reader, type Sink, type Step } from "./format.js";

const INJECTED =
  /^\s*(<(local-command-\w+|task-notification|bash-(input|stdout|stderr)|user-prompt-submit-hook)>|\[Request interrupted by user)/;
/** The client adds these as blocks of their own, beside what was typed. */
const ADDED_BLOCK = /^\s*<(system-reminder|ide_\w+)>[\s\S]*<\/\1>\s*$/;
const BOOKKEEPING = new Set(["progress", "queue-operation", "file-history-snapshot", "last-prompt"]);
/** The field that holds a title, by record type. A later one outranks those before it. */
const TITLES: readonly (readonly [type: string, field: string])[] = [
  ["summary", "summary"],
  ["ai-title", "aiTitle"],
  ["custom-title", "customTitle"],
];

function slashCommand(text: string): string | undefined {
  if (!/^\s*<command-(name|message)>/.test(text)) return undefined;
  const tag = (name: string): string => text.split(`<command-${name}>`)[1]?.split(`</command-${name}>`)[0] ?? "";
  return `/${(tag("name") || tag("message")).trim().replace(/^\//, "")} ${tag("args")}`.trim();
}

function usageOf(usage: JsonObject): Usage {
  const [cacheRead, cacheWrite] = [countOf(usage.cache_read_input_tokens), countOf(usage.cache_creation_input_tokens)];
  const input = countOf(usage.input_tokens) + cacheRead + cacheWrite;
  return { input, output: countOf(usage.output_tokens), cacheRead, cacheWrite, cost: 0 };
}

function isFromClient({ isMeta, promptSource, origin }: JsonObject): boolean {
  const kind = stringOf(objectOf(origin).kind);
  return isMeta === true || promptSource === "system" || (kind !== undefined && kind !== "human" && kind !== "user");
}

function isTyped(step: Step): boolean {
  return step.kind === "said" && step.source.kind === "person";
}

type Body = Pick<Link, "steps" | "group">;

class ClaudeCodeReader implements Reader {
  /** By thread, the reply or compaction that further records may belong to. */
  readonly #open = new Map<string, { key: string; group: number }>();
  #groups = 0;
  #titleRank = 0;
  #lastSidechain: string | undefined;
  #hasMainThread = false;

  constructor(private readonly sink: Sink) {}

  record(record: JsonObject): void {
    const rank = TITLES.findIndex(([type]) => type === record.type);
    const title = stringOf(record[TITLES[rank]?.[1] ?? ""]);
    if (title && rank >= this.#titleRank) [this.sink.about.title, this.#titleRank] = [title, rank];
    const thread = this.#threadOf(record);
    const body = this.#bodyOf(record, thread);
    const id = idOf(record.uuid);
    if (id === undefined && body.steps.length === 0) return;
    this.#describe(record, thread);
    // Only a prompt starts a conversation afresh. Anything else without a parent goes on from the record before.
    const isRoot = record.parentUuid === null && record.type === "user" && body.steps.some(isTyped);
    const parent = isRoot ? null : idOf(record.parentUuid ?? record.logicalParentUuid);
    const aside = record.type !== "user" && record.type !== "assistant";
    this.sink.add({ ...body, id, parent, thread, aside, at: timeOf(record.timestamp) });
  }

  /** The last id counts, since a continued session opens with records of the one before. */
  #describe({ sessionId, cwd }: JsonObject, thread: string): void {
    const { about } = this.sink;
    this.#hasMainThread ||= thread === MAIN_THREAD;
    if (thread === MAIN_THREAD || !this.#hasMainThread) about.id = idOf(sessionId) ?? about.id;
    about.cwd ??= stringOf(cwd);
  }

  #threadOf({ isSidechain, agentId, parentUuid, uuid }: JsonObject): string {
    if (isSidechain !== true) return MAIN_THREAD;
    const parent = idOf(parentUuid);
    const inherited = parentUuid === null ? undefined : ((parent && this.sink.threadOf(parent)) ?? this.#lastSidechain);
    this.#lastSidechain = idOf(agentId) || inherited || idOf(uuid) || "sidechain";
    return this.#lastSidechain;
  }

  #group(thread: string, key: string | undefined): number {
    const open = this.#open.get(thread);
    if (open && open.key === key) return open.group;
    this.#open.set(thread, { key: key ?? "", group: ++this.#groups });
    return this.#groups;
  }

  #bodyOf(record: JsonObject, thread: string): Body {
    const { type, message } = record;
    if (type === "system") return this.#system(record, thread);
    if (type === "attachment") return { steps: this.#attachment(objectOf(record.attachment)) };
    if (type !== "user" && type !== "assistant") {
      if (!BOOKKEEPING.has(String(type))) skipUnknown(record, this.sink);
      return { steps: [] };
    }
    const content = isObject(message) ? message.content : stringOf(message);
    if (content === undefined || content === null) this.sink.lose("a message with no content");
    const blocks = blocksOf(content, this.sink);
    return type === "user" ? this.#user(record, blocks, thread) : this.#reply(objectOf(message), blocks, thread);
  }

  #system(record: JsonObject, thread: string): Body {
    const text = stringOf(record.content);
    if (record.subtype === "local_command" && text) {
      return { steps: [{ kind: "notice", text: slashCommand(text) ?? text }] };
    }
    if (record.subtype !== "compact_boundary") return { steps: [] };
    const { preservedSegment, preservedMessages } = objectOf(record.compactMetadata);
    const kept = listOf(objectOf(preservedMessages).uuids ?? preservedMessages);
    const keepFrom = idOf(objectOf(preservedSegment).headUuid ?? kept[0]);
    this.#open.delete(thread);
    return { steps: [{ kind: "compaction", summary: "", keepFrom }], group: this.#group(thread, "compaction") };
  }

  #attachment(attachment: JsonObject): Step[] {
    if (attachment.type !== "queued_command") return [];
    const fromClient = (attachment.commandMode ?? "prompt") !== "prompt" || isFromClient(attachment);
    return this.#said(blocksOf(attachment.prompt, this.sink), fromClient);
  }

  #user(record: JsonObject, blocks: JsonObject[], thread: string): Body {
    if (record.isCompactSummary === true) {
      const group = this.#group(thread, "compaction");
      this.#open.delete(thread);
      return { steps: [{ kind: "compaction", summary: contentOf(blocks, this.sink).text }], group };
    }
    const isResult = (block: JsonObject): boolean => block.type === "tool_result";
    const agent = idOf(objectOf(record.toolUseResult).agentId);
    const results = blocks.filter(isResult).map((block) => this.#result(block, agent));
    const said = this.#said(
      blocks.filter((block) => !isResult(block)),
      isFromClient(record),
    );
    if (results.length === 0 && said.some(isTyped)) this.#open.delete(thread);
    return { steps: [...results, ...said] };
  }

  #result({ tool_use_id, content, is_error }: JsonObject, agent?: string): Step {
    const status = is_error === true ? "error" : "ok";
    return { kind: "result", call: idOf(tool_use_id) ?? "", status, agent, ...contentOf(content, this.sink) };
  }

  #said(blocks: JsonObject[], fromClient: boolean): Step[] {
    const isAdded = ({ text }: JsonObject): boolean =>
      fromClient || (typeof text === "string" && (INJECTED.test(text) || ADDED_BLOCK.test(text)));
    const added = contentOf(blocks.filter(isAdded), this.sink);
    const typed = contentOf(
      blocks.filter((block) => !isAdded(block)),
      this.sink,
    );
    const command = slashCommand(typed.text);
    const steps = [
      { kind: "said", ...added, source: PROGRAM },
      command === undefined
        ? { kind: "said", ...typed, source: PERSON }
        : { kind: "said", ...typed, text: command, source: { kind: "program", name: "slash command" } },
    ] satisfies Step[];
    return steps.filter(({ text, files }) => text.trim() !== "" || files.length > 0);
  }

  #reply(message: JsonObject, blocks: JsonObject[], thread: string): Body {
    const model = stringOf(message.model) ?? "";
    if (model === "<synthetic>") return { steps: [{ kind: "notice", text: contentOf(blocks, this.sink).text }] };
    // The provider's own tools answer inside the reply.
    const served = blocks.filter((block) => block.tool_use_id !== undefined);
    const parts = replyParts(
      blocks.filter((block) => !served.includes(block)),
      this.sink,
    );
    const results = served.map((block) => this.#result({ ...block, content: JSON.stringify(block.content) }));
    const finish = message.stop_reason === "max_tokens" ? "length" : undefined;
    const usage = isObject(message.usage) ? usageOf(message.usage) : undefined;
    return {
      steps: [{ kind: "reply", model, parts, usage, finish }, ...results],
      group: this.#group(thread, idOf(message.id)),
    };
  }
}

/** A session in which nothing was said leaves a file of these alone. */
function isBookkeeping(record: JsonObject): boolean {
  return BOOKKEEPING.has(String(record.type)) || (typeof record.sessionId === "string" && !("message" in record));
}

export const claudeCode: Format = {
  key: "claude-code",
  name: "Claude Code",
  recognises: (record) =>
    typeof record.type === "string" &&
    ("parentUuid" in record ||
      ("sessionId" in record && "uuid" in record) ||
      "leafUuid" in record ||
      isBookkeeping(record)),
  reader: (sink) => new ClaudeCodeReader(sink),
};
