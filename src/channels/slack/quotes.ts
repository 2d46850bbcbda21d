import { WebAPIPlatformError, type WebClient } from "@slack/web-api";
import { messageOf } from "../../base/errors.js";
import type { IncomingFile, Quote } from "../channel.js";
import { threadQuotes } from "../quotes.js";
import { type SlackFile, type SlackMessage, ThreadPage } from "./events.js";
import { plainText } from "./markup.js";

const PAGE = 200;
const MOST_PAGES = 5;

type Reply = ThreadPage["messages"][number];

export interface Reader {
  web: WebClient;
  /** The bot's user id. */
  me: string;
  fileOf(file: SlackFile): IncomingFile;
}

export async function nameOf({ web }: Reader, id: string): Promise<string> {
  const found = await web.users.info({ user: id }).catch(() => undefined);
  return found?.user?.real_name || found?.user?.name || id;
}

async function earlierInThread({ web }: Reader, event: SlackMessage, thread: string, after = "0"): Promise<Reply[]> {
  const found = new Map<string, Reply>();
  let cursor: string | undefined;
  for (let pages = 0; pages === 0 || (cursor && pages < MOST_PAGES); pages++) {
    const range = { oldest: after, latest: event.ts, limit: PAGE, cursor };
    const page = ThreadPage.parse(await web.conversations.replies({ channel: event.channel, ts: thread, ...range }));
    // Every page begins with the thread's first message, whatever the range.
    for (const message of page.messages) found.set(message.ts, message);
    cursor = page.response_metadata?.next_cursor;
  }
  return [...found.values()].filter(({ ts }) => Number(ts) > Number(after) && Number(ts) < Number(event.ts));
}

async function threadOf(reader: Reader, event: SlackMessage, thread: string, after?: string): Promise<Quote[]> {
  try {
    const earlier = await earlierInThread(reader, event, thread, after);
    // A session that was here before has its own replies.
    const news = earlier.filter(({ user }) => after === undefined || user !== reader.me);
    const users = [...new Set(news.flatMap(({ user }) => user ?? []))];
    const names = new Map(await Promise.all(users.map(async (user) => [user, await nameOf(reader, user)] as const)));
    return threadQuotes(
      news.map(({ user, username, text, files, attachments }) => ({
        kind: "thread",
        author: names.get(user ?? "") ?? username,
        byBot: user === reader.me,
        // An integration's alert often has all its words in attachments.
        text: plainText(
          [text, ...attachments.map((each) => each.text ?? each.fallback)].filter(Boolean).join("\n"),
          "",
        ),
        files: files.map(reader.fileOf),
      })),
    );
  } catch (error) {
    const lacksScope = error instanceof WebAPIPlatformError && error.data.error === "missing_scope";
    // A thread is told once that the app lacks a scope.
    if (lacksScope && after !== undefined) return [];
    const why = lacksScope ? "my app lacks the scopes channels:history and groups:history" : messageOf(error);
    return [{ kind: "thread", text: "", files: [], problem: `I can't read this thread's earlier messages: ${why}.` }];
  }
}

/** What was said in the message's thread after `after`, and the messages that it shares or links to. */
export async function quotesOf(reader: Reader, event: SlackMessage, after: string | undefined): Promise<Quote[]> {
  const { thread_ts: thread, ts, attachments } = event;
  const shared = attachments
    .filter((each) => each.is_share || each.is_msg_unfurl)
    .map(({ author_name: author, text = "", files }): Quote => {
      return { kind: "forward", author, text: plainText(text, ""), files: files.map(reader.fileOf) };
    });
  return [...(thread === undefined || thread === ts ? [] : await threadOf(reader, event, thread, after)), ...shared];
}
