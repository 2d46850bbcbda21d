import { messageOf, PerdureError } from "../base/errors.js";
import { Lock } from "../base/lock.js";
import { escapeMarkdown, oneLine } from "../base/text.js";
import { backoff, pause, scoped } from "../base/wait.js";
import { chatKey } from "../session/format/schedule.js";
import type { Source } from "../session/format/state.js";
import { settlePress } from "./buttons.js";
import type { Incoming, IncomingMessage, Press } from "./channel.js";
import { markRefused, ownerOfSender, predatesAdmission } from "./chats.js";
import { runCommand } from "./commands.js";
import { compose } from "./compose.js";
import { type Context, isOutage } from "./context.js";
import { Conversation, sendNow } from "./conversation.js";

const LONGEST_BACKOFF_MS = 10_000;
const NOT_ADMITTED = "This account is not admitted here.";
const TOO_EARLY = "That was written before you were admitted, so I did not act on it. Send it again if it still holds.";

/**
 * Returns the function that takes a channel's events to their sessions, in order within each chat.
 * It resolves once the event is stored or answered, and rejects only when the signal has fired.
 */
export function openInbox(context: Context): (incoming: Incoming) => Promise<void> {
  const { runtime, admin, name, channel, signal, logger, background, mask } = context;
  const lock = new Lock();
  /** By chat, the function that stops its typing indicator. */
  const indicators = new Map<string, () => void>();

  /** Retries while the store is down. Any other failure is told to the sender, so that it can't block the chat. */
  async function handleWithRetries(incoming: Incoming): Promise<void> {
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      try {
        return await (incoming.kind === "press" ? onPress(incoming) : onMessage(incoming));
      } catch (error) {
        signal.throwIfAborted();
        logger.error(`A message in ${chatKey(incoming.address)} could not be stored: ${messageOf(error)}`);
        if (!isOutage(error)) {
          const reason =
            error instanceof PerdureError ? escapeMarkdown(mask(error.message)) : "The server's log says why.";
          return void background.add(sendNow(context, incoming.address, `That was not received. ${reason}`));
        }
        await pause(backoff(failures, LONGEST_BACKOFF_MS), signal);
      }
    }
  }

  async function onPress(press: Press): Promise<void> {
    const owner = await ownerOfSender(context, press.sender);
    const pressed = await settlePress(context, press, owner);
    background.add(press.respond(pressed.text, pressed.kind !== "refused"));
    if (pressed.kind === "settled" && owner !== undefined) showWork(press, owner, pressed.session);
  }

  async function onMessage(message: IncomingMessage): Promise<void> {
    const speaker = await ownerOfSender(context, message.sender);
    if (speaker === undefined) return offerPairing(message);
    const conversation = await Conversation.open(context, message, speaker);
    if (!conversation) return;
    if (await predatesAdmission(context, message)) {
      await markRefused(admin.records, message);
      return void background.add(sendNow(context, message.address, TOO_EARLY));
    }
    try {
      if (!(await runCommand(conversation))) await deliver(conversation);
    } catch (error) {
      if (!(error instanceof PerdureError) || isOutage(error)) throw error;
      await conversation.say(`That was not received. ${escapeMarkdown(error.message)}`);
    }
    await conversation.markSeen();
  }

  async function deliver(conversation: Conversation): Promise<void> {
    const { message, key, owner, guest } = conversation;
    const session = conversation.session ?? (await conversation.startSession());
    const { input, notes } = await compose(conversation, session);
    if (notes.length > 0) await conversation.say(escapeMarkdown(mask(notes.join("\n"))));
    if (!input) return;
    const source: Source = message.direct
      ? { kind: "person" }
      : { kind: "person", name: oneLine(await message.senderName(), 80), guest };
    const { seq } = await admin.deliver(session, { ...input, key }, { source, replyTo: message.address });
    showWork(message, owner, session, seq);
  }

  async function offerPairing(message: IncomingMessage): Promise<void> {
    await markRefused(admin.records, message);
    if (context.admit) return void (message.direct && background.add(sendNow(context, message.address, NOT_ADMITTED)));
    const id = `${name}:${message.sender}`;
    const code = await admin.pairings.request({ id, name: await message.senderName() });
    if (code === undefined) return;
    logger.info(`${id} asks to be admitted. "perdure pair list" shows who is waiting.`);
    const text = `I don't know you yet. Ask my admin to run \`perdure pair ${code}\` within an hour, then write again.`;
    background.add(sendNow(context, message.address, text).catch(() => admin.pairings.withdraw(id)));
  }

  /** A chat shows work on its latest event only, however many are queued. */
  function showWork(on: Incoming, owner: string, session: string, input?: number): void {
    const chat = chatKey(on.address);
    const cosmetic = (error: unknown): void => logger.debug(`Progress was not shown: ${messageOf(error)}`);
    indicators.get(chat)?.();
    const shown = scoped(signal, async (working, stop) => {
      indicators.set(chat, stop);
      const showing = channel.showWork(on, working).catch(cosmetic);
      await runtime.sessions(owner).wait(session, { input, signal: working }).catch(cosmetic);
      if (indicators.get(chat) === stop) indicators.delete(chat);
      stop();
      await showing;
    });
    background.add(shown);
  }

  return (incoming) => {
    const handled = lock.run(() => handleWithRetries(incoming), chatKey(incoming.address));
    background.add(handled);
    return handled;
  };
}
