import { approvalFields } from "../api/approval.js";
import { ACCEPT_PLAN, planIn } from "../api/modes.js";
import { optionsOf } from "../api/question.js";
import { headAndTail } from "../base/text.js";
import type { OutboxItem } from "../session/fold/projection.js";
import type { JsonObject } from "../session/format/content.js";
import { WAITS_FOR_EVENT } from "../session/format/pending.js";
import type { Pending } from "../session/format/state.js";
import { isLimitQuestion } from "../session/policy/answers.js";
import { buttonsOf } from "./buttons.js";
import type { Button, Part } from "./channel.js";
import type { Context } from "./context.js";
import type { Markup } from "./markup.js";
import { pack, renderCode, renderMarkdown, renderPlain } from "./render.js";

/** A call can hold a whole file, which would take hundreds of messages. */
const SHOWN_ARGUMENTS = 20_000;
const ARGUMENTS_FILE = "arguments.txt";

function argumentsText(args: JsonObject): string {
  const lines = Object.entries(args).map(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return `${name}:${text.includes("\n") ? "\n" : " "}${text}`;
  });
  // Control and bidi characters are escaped, since they could hide or reorder what is being approved.
  return lines
    .join("\n")
    .replace(
      /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu,
      (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

function approvalParts(pending: Pending, markup: Markup, buttons: Button[]): Part[] {
  const plan = planIn(pending);
  if (plan !== undefined) {
    const question = renderPlain(`${ACCEPT_PLAN} ${pending.preview?.note ?? ""}`, markup);
    return textParts(pack([...renderMarkdown(plan, markup), ...question], markup.limit, "\n\n"), buttons);
  }
  const all = argumentsText(approvalFields(pending));
  const shown = headAndTail(all, SHOWN_ARGUMENTS, `; ${ARGUMENTS_FILE} has all of it`);
  const heading = renderPlain(`${pending.child ? "A sub-agent" : "The agent"} asks to use ${pending.tool}.`, markup);
  const parts = textParts(pack([...heading, ...renderCode(shown, markup)], markup.limit, "\n"), buttons);
  const file: Part = { kind: "file", name: ARGUMENTS_FILE, mediaType: "text/plain", bytes: Buffer.from(all) };
  return shown === all ? parts : [file, ...parts];
}

function questionParts(pending: Pending, markup: Markup, buttons: Button[]): Part[] {
  const asked = renderMarkdown(String(pending.args.question ?? ""), markup);
  const options = isLimitQuestion(pending) ? [] : optionsOf(pending).map((option, at) => `${at + 1}. ${option}`);
  const pieces = [...(asked.length > 0 ? asked : ["?"]), ...renderPlain(options.join("\n"), markup)];
  return textParts(pack(pieces, markup.limit, "\n"), buttons);
}

export function textParts(messages: readonly string[], buttons: Button[] = []): Part[] {
  return messages.map((text, at) => ({ kind: "text", text, buttons: at === messages.length - 1 ? buttons : [] }));
}

/** The messages that an outgoing item becomes. They are the same each time, so a retry can skip the sent ones. */
export async function partsOf({ admin, channel }: Context, item: OutboxItem, direct: boolean): Promise<Part[]> {
  const { markup } = channel;
  const { message } = item;
  switch (message.kind) {
    case "text":
      return textParts(renderMarkdown(message.text, markup));
    case "pending": {
      if (message.pending.kind === "event") return textParts(renderMarkdown(WAITS_FOR_EVENT, markup));
      const buttons = buttonsOf(message.pending, item, direct);
      return (message.pending.kind === "approval" ? approvalParts : questionParts)(message.pending, markup, buttons);
    }
    case "file": {
      const { name, mediaType, blob } = message.file;
      return [{ kind: "file", name, mediaType, bytes: await admin.blob(blob) }];
    }
  }
}
