import { messageOf, PerdureError } from "../base/errors.js";
import { Lock } from "../base/lock.js";
import { oneLine } from "../base/text.js";
import { backoff, pause, scoped } from "../base/wait.js";
import type { Source } from "../session/format/state.js";
import { fetchAttachments } from "./attachments.js";
import { settlePress } from "./buttons.js";
import type { Incoming, IncomingMessage, Press } from "./channel.js";
import { chatKey, ownerOfSender } from "./chats.js";
import { runCommand } from "./commands.js";
import { type Context, isOutage } from "./context.js";
import { Conversation, literal, sendNow } from "./conversation.js";

const LONGEST_BACKOFF_MS = 10_000;

/** Takes what people say in one channel's chats to their sessions. */
export class Inbox {
  readonly #context: Context;
  readonly #lock = new Lock();
  /** For each chat that shows work, what ends that. */
  readonly #showing = new Map<string, () => void>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Resolves once the event is stored or answered, in order within its chat. Rejects only when the signal has fired. */
  receive(incoming: Incoming): Promise<void> {
    const handled = this.#lock.run(() => this.#persist(incoming), chatKey(incoming.address));
    this.#context.background.add(handled);
    return handled;
  }

  /** Sits out an outage of the store. Any other failure is told to the sender, so that it can't block the channel. */
  async #persist(incoming: Incoming): Promise<void> {
    const { signal, logger, background, mask } = this.#context;
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      try {
        return await (incoming.kind === "press" ? this.#press(incoming) : this.#message(incoming));
      } catch (error) {
        signal.throwIfAborted();
        logger.error(`A message in ${chatKey(incoming.address)} could not be stored: ${messageOf(error)}`);
        if (!isOutage(error)) {
          const reason = error instanceof PerdureError ? literal(mask(error.message)) : "The server's log says why.";
          return void background.add(sendNow(this.#context, incoming.address, `That was not received. ${reason}`));
        }
        await pause(backoff(failures, LONGEST_BACKOFF_MS), signal);
      }
    }
  }

  async #press(press: Press): Promise<void> {
    const owner = await ownerOfSender(this.#context, press.sender);
    const pressed = await settlePress(this.#context, press, owner);
    this.#context.background.add(press.respond(pressed.text, pressed.kind !== "refused"));
    if (pressed.kind === "settled" && owner !== undefined) this.#showWork(press, owner, pressed.session);
  }

  async #message(message: IncomingMessage): Promise<void> {
    const speaker = await ownerOfSender(this.#context, message.sender);
    if (speaker === undefined) return this.#offerPairing(message);
    const conversation = await Conversation.open(this.#context, message, speaker);
    if (!conversation) return;
    try {
      if (!(await runCommand(conversation))) await this.#deliver(conversation);
    } catch (error) {
      if (!(error instanceof PerdureError) || isOutage(error)) throw error;
      await conversation.say(`That was not received. ${literal(error.message)}`);
    }
    await conversation.markSeen();
  }

  async #deliver(conversation: Conversation): Promise<void> {
    const { message, key, owner, guest } = conversation;
    const { text, files } = message;
    const session = conversation.session ?? (await conversation.startSession());
    const { attachments, refusals } =
      files.length > 0
        ? await fetchAttachments(this.#context, files, (await conversation.sessions.get(session)).model)
        : { attachments: [], refusals: [] };
    if (refusals.length > 0) await conversation.say(literal(refusals.join("\n")));
    if (text.trim() === "" && attachments.length === 0) {
      if (refusals.length === 0) await conversation.say("That message has no text or file that I can read.");
      return;
    }
    const source: Source = message.direct
      ? { kind: "person" }
      : { kind: "person", name: oneLine(await message.senderName(), 80), guest };
    const input = { text, key, ...(attachments.length > 0 && { attachments }) };
    const { seq } = await this.#context.admin.deliver(session, input, { source, replyTo: message.address });
    this.#showWork(message, owner, session, seq);
  }

  async #offerPairing(message: IncomingMessage): Promise<void> {
    const { admin, name, logger, background } = this.#context;
    const id = `${name}:${message.sender}`;
    const code = await admin.pairings.request({ id, name: await message.senderName() });
    if (code === undefined) return;
    logger.info(`${id} asks to be admitted. "perdure pair list" shows who is waiting.`);
    const text = `I don't know you yet. Ask my admin to run \`perdure pair ${code}\` within an hour, then write again.`;
    background.add(sendNow(this.#context, message.address, text).catch(() => admin.pairings.withdraw(id)));
  }

  /** A chat shows work on its latest event only, however many are queued. */
  #showWork(on: Incoming, owner: string, session: string, input?: number): void {
    const { runtime, channel, signal, background, logger } = this.#context;
    const chat = chatKey(on.address);
    const cosmetic = (error: unknown): void => logger.debug(`Progress was not shown: ${messageOf(error)}`);
    this.#showing.get(chat)?.();
    const shown = scoped(signal, async (working, stop) => {
      this.#showing.set(chat, stop);
      const showing = channel.showWork(on, working).catch(cosmetic);
      await runtime.sessions(owner).wait(session, { input, signal: working }).catch(cosmetic);
      if (this.#showing.get(chat) === stop) this.#showing.delete(chat);
      stop();
      await showing;
    });
    background.add(shown);
  }
}
