import { randomUUID } from "node:crypto";
import type { Sessions } from "../api/sessions.js";
import { scoped } from "../base/wait.js";
import type { Outgoing } from "../session/format/events.js";
import { type Address, chatKey } from "../session/format/schedule.js";
import type { IncomingMessage } from "./channel.js";
import { type Chat, ownerOfSender, readChat, saveChat } from "./chats.js";
import type { Context } from "./context.js";
import { textParts } from "./parts.js";
import { joinParts } from "./quotes.js";
import { renderMarkdown } from "./render.js";

/** One try at a message for a chat that has no session, and so no outbox. */
export async function sendNow(context: Context, to: Address, markdown: string): Promise<void> {
  for (const part of textParts(renderMarkdown(markdown, context.channel.markup))) {
    await scoped(context.signal, (signal) => context.channel.send(to, part, randomUUID(), signal));
  }
}

/** One message from an admitted sender, with the chat and the session that it belongs to. */
export class Conversation {
  private constructor(
    readonly context: Context,
    readonly message: IncomingMessage,
    private chat: Chat,
    /** Whose chat it is. */
    readonly owner: string,
    /** The sender is in a group that belongs to another owner. */
    readonly guest: boolean,
  ) {}

  /** Undefined for a message that was delivered before. */
  static async open(context: Context, message: IncomingMessage, speaker: string): Promise<Conversation | undefined> {
    const { admin } = context;
    const { address, direct, sender } = message;
    const known = await readChat(admin.records, address);
    if (known?.seen.includes(message.message)) return undefined;
    // A group passes to the next speaker once whoever paired it is no longer admitted.
    const holder = known && !direct ? await ownerOfSender(context, known.pairedBy) : undefined;
    const owner = holder ?? speaker;
    const session = known?.session && (await admin.ownerOf(known.session)) === owner ? known.session : null;
    const pairedBy = known && holder !== undefined ? known.pairedBy : sender;
    const chat = { address, direct, pairedBy, session, seen: known?.seen ?? [], refused: known?.refused };
    return new Conversation(context, joinParts(message, chat.seen), chat, owner, owner !== speaker);
  }

  get sessions(): Sessions {
    return this.context.runtime.sessions(this.owner);
  }

  get session(): string | null {
    return this.chat.session;
  }

  get lastSeen(): string | undefined {
    return this.chat.seen.at(-1);
  }

  /** The same in every delivery of the message. */
  get key(): string {
    return `${chatKey(this.message.address)}#${this.message.message}`;
  }

  async attach(session: string): Promise<void> {
    this.chat = { ...this.chat, session };
    await saveChat(this.context.admin.records, this.chat);
  }

  async startSession(): Promise<string> {
    const { admin, agent } = this.context;
    const { id } = await (this.chat.direct ? this.sessions.create({ agent }) : admin.createGroup(this.owner, agent));
    await this.attach(id);
    return id;
  }

  async post(messages: readonly Outgoing[]): Promise<void> {
    await this.context.admin.post(this.session ?? (await this.startSession()), this.message.address, messages);
  }

  async say(markdown: string): Promise<void> {
    if (this.session !== null) await this.post([{ kind: "text", text: markdown }]);
    else this.context.background.add(sendNow(this.context, this.message.address, markdown));
  }

  async markSeen(): Promise<void> {
    const ids = [...(this.message.earlierParts ?? []), this.message].map(({ message }) => message);
    await saveChat(this.context.admin.records, { ...this.chat, seen: [...this.chat.seen, ...ids] });
  }
}
