import { callsOf, parseCallId } from "../../session/format/calls.js";
import { type Entry, isBase } from "../../session/format/events.js";
import type { Item } from "../../session/format/state.js";
import { anyToolUses } from "../../tools/builtin.js";

/** Takes this machine's paths out of the text that Perdure itself wrote into a log. */
export class PathRedactor {
  readonly #labels: ReadonlyMap<string, string>;
  readonly #paths: RegExp;
  /** The entries that were changed, whose copies in a carried state must change too. Null marks a dropped briefing. */
  readonly #changed = new Map<number, null | true>();
  #calls = { seq: 0, names: [] as string[] };

  /** `labels` says what stands for each path. */
  constructor(labels: ReadonlyMap<string, string>) {
    const paths = [...labels.keys()].filter((path) => path.length > 1).sort((a, b) => b.length - a.length);
    const literals = paths.map((path) => path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    this.#labels = labels;
    this.#paths = new RegExp(`(?<![\\w.-])(?:${[...literals, "(?!)"].join("|")})(?![\\w-])`, "g");
  }

  #replace(text: string): string {
    return text.replace(this.#paths, (path) => this.#labels.get(path) ?? path);
  }

  #redact(seq: number, text: string): string {
    const redacted = this.#replace(text);
    if (redacted !== text) this.#changed.set(seq, true);
    return redacted;
  }

  #item(item: Item): Item[] {
    const change = this.#changed.get(item.seq);
    if (change === null) return [];
    if (item.kind !== "reply") return [change ? { ...item, text: this.#replace(item.text) } : item];
    const results = item.results.map((result) =>
      result && this.#changed.has(result.seq) ? { ...result, output: this.#replace(result.output) } : result,
    );
    return [{ ...item, results }];
  }

  next(entry: Entry): Entry {
    const { seq } = entry;
    if (isBase(entry) && entry.state) {
      const { context } = entry.state;
      const items = context.items.flatMap((item) => this.#item(item));
      // A summary retells the notices that it replaced.
      const summary = context.summary && this.#replace(context.summary);
      const state = { ...entry.state, context: { ...context, items, summary } };
      return entry.type === "compacted"
        ? { ...entry, summary: this.#replace(entry.summary), state }
        : { ...entry, state };
    }
    switch (entry.type) {
      case "briefed":
        this.#changed.set(seq, null);
        return entry;
      case "reply":
        this.#calls = { seq, names: callsOf(entry.parts).map(({ name }) => name) };
        return entry;
      case "notice":
        return { ...entry, text: this.#redact(seq, entry.text) };
      case "run_ended":
        return { ...entry, error: entry.error && this.#replace(entry.error) };
      case "model_failed":
        return { ...entry, failure: { ...entry.failure, message: this.#replace(entry.failure.message) } };
      case "retry_scheduled":
        return { ...entry, cause: this.#replace(entry.cause) };
      case "call_finished": {
        const { reply, position } = parseCallId(entry.call);
        const tool = (reply === this.#calls.seq && this.#calls.names[position]) || "";
        // What a command or an MCP server printed stays as it was.
        const ours = entry.status !== "ok" && !tool.startsWith("mcp__") && !anyToolUses([tool], "commands");
        return ours ? { ...entry, output: this.#redact(seq, entry.output) } : entry;
      }
      default:
        return entry;
    }
  }
}
