import type { CreateSession, NewMessage } from "../../src/api/requests.js";
import { isSessionId } from "../../src/api/session-id.js";
import { commandIn, mentionsIn } from "../../src/api/typed-text.js";
import { codeOf, messageOf } from "../../src/base/errors.js";
import type { Client } from "../../src/client/index.js";
import { uuid } from "./ids.js";
import { isKeptFile, type KeptFile, type Memory } from "./memory.js";
import { retrying } from "./retry.js";
import { Store } from "./store.js";

export interface Letter {
  key: string;
  at: number;
  session: string;
  message: NewMessage;
  files?: readonly KeptFile[];
  /** Set until the session exists. */
  create?: CreateSession;
  /** Where the gateway stored it. */
  seq?: number;
  error?: string;
}

/** An instruction from long ago should not run just because a page was opened. */
const FRESH_MS = 5 * 60_000;
/** Long enough for the stream to bring a stored message, so that it never blinks out. */
const LINGER_MS = 3000;

function letterIn(memory: Memory, key: string): Letter[] {
  try {
    const letter: Letter = JSON.parse(memory.text(key).get());
    const { text, attachments = [] } = letter.message;
    const texts = [text, letter.error ?? "", ...attachments.map(({ name }) => name)];
    const whole = key === `outbox.${letter.key}` && texts.every((each) => typeof each === "string");
    if (whole && isSessionId(letter.session) && (letter.files ?? []).every(isKeptFile)) {
      return [Date.now() - letter.at < FRESH_MS ? letter : { error: "The page was closed first.", ...letter }];
    }
  } catch {
    // It is nothing that this page wrote.
  }
  memory.write(key, "");
  return [];
}

/** Messages on their way, in order. Each is saved with its key first, so a reload neither loses nor doubles it. */
export class Outbox extends Store<readonly Letter[]> {
  #turn: Promise<void> = Promise.resolve();

  constructor(
    private readonly client: Client,
    private readonly memory: Memory,
  ) {
    super(
      memory
        .keys("outbox.")
        .flatMap((key) => letterIn(memory, key))
        .sort((a, b) => a.at - b.at),
    );
  }

  resume(): void {
    for (const letter of this.get()) if (letter.error === undefined) this.retry(letter);
  }

  post(session: string, message: NewMessage, files: Letter["files"] = [], create?: CreateSession): void {
    this.retry({ key: uuid(), at: Date.now(), session, message, files, create });
  }

  retry({ error: _error, ...letter }: Letter): void {
    this.#save(letter);
    this.#turn = this.#turn.then(() => this.#deliver(letter));
  }

  remove(key: string): void {
    this.memory.dropFiles(this.get().find((letter) => letter.key === key)?.files ?? []);
    this.takeBack(key);
  }

  /** Removes a letter but keeps its files, for the draft that it becomes. */
  takeBack(key: string): void {
    this.memory.write(`outbox.${key}`, "");
    this.set(this.get().filter((letter) => letter.key !== key));
  }

  #save(letter: Letter): void {
    this.memory.write(`outbox.${letter.key}`, letter.seq === undefined ? JSON.stringify(letter) : "");
    const at = this.get().findIndex(({ key }) => key === letter.key);
    this.set(at < 0 ? [...this.get(), letter] : this.get().with(at, letter));
  }

  async #deliver(posted: Letter): Promise<void> {
    let letter = posted;
    const { key, session, message, files = [], create } = letter;
    try {
      if (create) {
        await retrying(() => this.#create({ ...create, id: session }));
        letter = { ...letter, create: undefined };
        this.#save(letter);
      }
      const read = await Promise.all(files.map((file) => this.memory.readFile(file)));
      const expanded = await this.#expanded(session, {
        ...message,
        attachments: [...(message.attachments ?? []), ...read],
      });
      this.#save({ ...letter, ...(await this.client.send(session, { ...expanded, key })) });
      this.memory.dropFiles(files);
      setTimeout(() => this.remove(key), LINGER_MS);
    } catch (error) {
      this.#save({ ...letter, error: messageOf(error) });
    }
  }

  /** The letter keeps what was typed, so that it can be edited if this fails. */
  async #expanded(session: string, message: NewMessage): Promise<NewMessage> {
    if (!commandIn(message.text) && mentionsIn(message.text).length === 0) return message;
    const { text, attachments } = await retrying(() => this.client.expand(session, { text: message.text }));
    return { ...message, text, attachments: [...(message.attachments ?? []), ...attachments] };
  }

  async #create(options: CreateSession & { id: string }): Promise<void> {
    await this.client.create(options).catch(async (error: unknown) => {
      // An earlier try may have got through, and only its answer was lost.
      if (codeOf(error) !== "conflict") throw error;
      await this.client.get(options.id);
    });
  }
}
