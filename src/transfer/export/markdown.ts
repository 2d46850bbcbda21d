import { stripVTControlCharacters } from "node:util";
import { marked } from "marked";
import type { Sessions } from "../../api/sessions.js";
import type { Call, Message, Session } from "../../api/views.js";
import { escapeMarkdown, fenced, oneLine } from "../../base/text.js";

const PAGE = 200;
const SPEAKERS = { user: "User", assistant: "Assistant", notice: "Notice", summary: "Summary of earlier turns" };

function plain(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n?/g, "\n")
    .replace(/[^\P{Cc}\n\t]/gu, "\uFFFD");
}

function inline(text: string): string {
  return escapeMarkdown(oneLine(text, 200));
}

function codeBlock(text: string, language = "text"): string {
  return fenced(plain(text).trimEnd(), language);
}

/** A quotation ends whatever was left open in it. Text that would run or load something in a viewer is shown as code. */
function quoted(text: string): string {
  const quotation = plain(text).trimEnd().replace(/^/gm, "> ");
  let active = false;
  if (/<|!\[|\]\s*[(:]/.test(quotation)) {
    try {
      marked.walkTokens(marked.lexer(quotation), (token) => {
        active ||=
          ["html", "image", "def"].includes(token.type) ||
          (token.type === "link" && /^(?!https?:|mailto:)[^/]*[:&]/i.test(token.href));
      });
    } catch {
      active = true;
    }
  }
  return active ? codeBlock(text) : quotation;
}

async function callBlocks(sessions: Sessions, session: Session, call: Call): Promise<string[]> {
  const whole = call.truncated && call.seq !== undefined ? await sessions.content(session.id, call.seq) : undefined;
  const output = whole ? Buffer.from(whole.bytes).toString() : call.output;
  return [
    `### ${inline(call.name)} (${call.status})`,
    codeBlock(JSON.stringify(call.args, null, 2), "json"),
    ...(output.trim() === "" ? [] : [codeBlock(output)]),
    ...(call.media ?? []).map(({ name }) => `Returned: ${inline(name)}`),
    ...(call.child ? [`Sub-agent: ${inline(call.child)}`] : []),
  ];
}

function messageBlocks({ role, at, text, reasoning, attachments = [] }: Message): string[] {
  return [
    `## ${SPEAKERS[role]}, ${at.slice(0, 16).replace("T", " ")} UTC`,
    ...(reasoning ? ["Reasoning:", quoted(reasoning), ...(text.trim() === "" ? [] : ["Reply:"])] : []),
    ...(text.trim() === "" ? [] : [role === "notice" ? codeBlock(text) : quoted(text)]),
    ...attachments.map(({ name }) => `Attached: ${inline(name)}`),
  ];
}

/** The current branch, a message at a time. Pages come newest first, so their bounds are found before any is written. */
export async function* markdownOf(sessions: Sessions, session: Session): AsyncIterable<string> {
  const bounds: number[] = [];
  for (let before: number | null = session.head + 1; before !== null; ) {
    bounds.push(before);
    before = (await sessions.messages(session.id, { limit: PAGE, before })).next;
  }
  yield `# ${inline(session.title || session.name || session.id)}\n`;
  for (const before of bounds.reverse()) {
    for (const message of (await sessions.messages(session.id, { limit: PAGE, before })).messages) {
      const blocks = messageBlocks(message);
      for (const call of message.calls ?? []) blocks.push(...(await callBlocks(sessions, session, call)));
      yield `\n${blocks.join("\n\n")}\n`;
    }
  }
}
