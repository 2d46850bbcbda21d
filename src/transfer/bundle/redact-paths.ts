import { callsOf, parseCallId } from "../../session/format/calls.js";
import { type Entry, isBase } from "../../session/format/events.js";
import type { Item } from "../../session/format/state.js";
import { anyToolUses } from "../../tools/builtin.js";

/** Takes this machine's paths out of the text that Perdure itself wrote into a log. `labels` say what stands for each. */
export function pathRedactor(labels: ReadonlyMap<string, string>): (entry: Entry) => Entry {
  /** The entries that were changed, whose copies in a carried state must change too. Null marks a dropped briefing. */
  const changed = new Map<number, null | true>();
  let calls = { seq: 0, names: [] as string[] };

  const paths = [...labels.keys()].filter((path) => path.length > 1).sort((a, b) => b.length - a.length);
  const literals = paths.map((path) => path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(?<![\\w.-])(?:${[...literals, "(?!)"].join("|")})(?![\\w-])`, "g");

  const replace = (text: string): string => text.replace(pattern, (path) => labels.get(path) ?? path);

  function redact(seq: number, text: string): string {
    const redacted = replace(text);
    if (redacted !== text) changed.set(seq, true);
    return redacted;
  }

  function redactItem(item: Item): Item[] {
    const change = changed.get(item.seq);
    if (change === null) return [];
    if (item.kind !== "reply") return [change ? { ...item, text: replace(item.text) } : item];
    const results = item.results.map((result) =>
      result && changed.has(result.seq) ? { ...result, output: replace(result.output) } : result,
    );
    return [{ ...item, results }];
  }

  return (entry) => {
    const { seq } = entry;
    if (isBase(entry) && entry.state) {
      const { context } = entry.state;
      const items = context.items.flatMap(redactItem);
      // A summary retells the notices that it replaced.
      const summary = context.summary && replace(context.summary);
      const state = { ...entry.state, context: { ...context, items, summary } };
      return entry.type === "compacted" ? { ...entry, summary: replace(entry.summary), state } : { ...entry, state };
    }
    switch (entry.type) {
      case "briefed":
        changed.set(seq, null);
        return entry;
      case "reply":
        calls = { seq, names: callsOf(entry.parts).map(({ name }) => name) };
        return entry;
      case "notice":
        return { ...entry, text: redact(seq, entry.text) };
      case "run_ended":
        return { ...entry, error: entry.error && replace(entry.error) };
      case "model_failed":
        return { ...entry, failure: { ...entry.failure, message: replace(entry.failure.message) } };
      case "retry_scheduled":
        return { ...entry, cause: replace(entry.cause) };
      case "call_finished": {
        const { reply, position } = parseCallId(entry.call);
        const tool = (reply === calls.seq && calls.names[position]) || "";
        // What a command or an MCP server printed stays as it was.
        const ours = entry.status !== "ok" && !tool.startsWith("mcp__") && !anyToolUses([tool], "commands");
        return ours ? { ...entry, output: redact(seq, entry.output) } : entry;
      }
      default:
        return entry;
    }
  };
}
