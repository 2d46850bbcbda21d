import { commandIn } from "../../api/typed-text.js";
import type { ModelList, Session } from "../../api/views.js";
import { messageOf } from "../../base/errors.js";
import { deferred, settlesWithin } from "../../base/wait.js";
import { hostedModel } from "../../session/format/hosted.js";
import type { Pending } from "../../session/format/state.js";
import { choseHostedAgent } from "../choose-session.js";
import type { Connection } from "../connect.js";
import { divertNotes } from "../output.js";
import { Chat, type Surface } from "./chat.js";
import { editElsewhere } from "./external-editor.js";
import { Follower } from "./follower.js";
import { Input } from "./input.js";
import { Keyboard, type Stroke } from "./keyboard.js";
import { busySince, frameOf, SPINNER_MS, type View } from "./layout.js";
import { notify } from "./notify.js";
import { greet, introduce, lacksModel, MESSAGES_READ, MESSAGES_SHOWN, writtenIn } from "./opening.js";
import { type Choice, type Modal, picker, secretInput } from "./picker.js";
import { Screen } from "./screen.js";
import { checkCommand, ownCommand, runSlashCommand } from "./slash.js";
import { dim, paragraph, red, yellow } from "./style.js";

/** How long an exit waits for the last entered line to be stored. */
const PARTING_MS = 2000;

/** `patient` is a person who leaves the run going, and `restart` asks for a new runtime. */
export interface Leaving {
  how: "patient" | "hurried" | "restart";
  session: Session | undefined;
}

/** The interactive chat: its key handling, start-up and exit. */
export class Terminal implements Surface {
  readonly #chat: Chat;
  readonly #input: Input;
  readonly #models: ModelList;
  readonly #view: View & { backlog: string[] };
  readonly #screen: Screen = new Screen(
    () => this.#modal?.frame(this.width, this.#screen.height) ?? frameOf(this.#view, this.width, this.#screen.height),
  );
  readonly #keyboard = new Keyboard((stroke) => this.#press(stroke));
  #modal: (Modal & { dismiss(): void }) | undefined;
  /** Lines are carried out one at a time, in the order in which they were entered. */
  #work: Promise<void> = Promise.resolve();
  #command: AbortController | undefined;
  #sending: Promise<unknown> | undefined;
  readonly #left = deferred<Leaving["how"]>();

  constructor(connection: Connection, models: ModelList) {
    this.#chat = new Chat(connection, this);
    this.#models = models;
    const model = choseHostedAgent(connection)
      ? hostedModel(connection.agent ?? "")
      : (connection.settings.model ?? models.default);
    this.#input = new Input(this.#chat, () => this.#screen.refresh());
    const { editor, suggestions } = this.#input;
    this.#view = { editor, suggestions, model, backlog: [], stopping: false };
  }

  get width(): number {
    return this.#screen.width;
  }

  leave(): void {
    this.#left.resolve("patient");
  }

  restart(): void {
    this.#left.resolve("restart");
  }

  /** Resolves when the person leaves, or the terminal goes away. */
  async run(first: Session | undefined): Promise<Leaving> {
    const hurry = (): void => this.#left.resolve("hurried");
    process.once("SIGHUP", hurry).once("SIGTERM", hurry);
    process.stdin.on("end", hurry).on("error", hurry);
    process.stdout.on("resize", () => this.#screen.refresh());
    const spinner = setInterval(() => busySince(this.#view) && this.#screen.refresh(), SPINNER_MS);
    divertNotes((text) => this.print(paragraph("", text, this.width, yellow)));
    this.#keyboard.take();
    try {
      this.#work = this.#chat.open(first);
      await this.#work;
      await this.#left.promise;
      this.#command?.abort();
      await settlesWithin(this.#work, PARTING_MS);
    } finally {
      clearInterval(spinner);
      this.#command?.abort();
      this.#view.follower?.stop();
      this.#screen.close();
      this.#keyboard.release();
      divertNotes(undefined);
    }
    const { follower } = this.#view;
    return { how: await this.#left.promise, session: follower?.deleted ? undefined : follower?.session };
  }

  async show(session: Session | undefined): Promise<void> {
    const { sessions } = this.#chat;
    const page = session && (await sessions.messages(session.id, { limit: MESSAGES_READ }));
    const earlier = this.#view.follower;
    earlier?.stop();
    this.#view.follower = undefined;
    if (!session || !page) return this.#view.editor.recall(writtenIn(await greet(this.#chat, this.#models)));
    const follower = new Follower(sessions, session, this.#screen, {
      onError: (error) => this.#complain(error),
      onAttention: (text) => notify(this.#chat.connection.settings.notify, text),
    });
    const isBranch =
      earlier !== undefined && session.parent?.id === earlier.session.id && page.head === session.parent.at + 1;
    const isJustBegun = page.head === 1 && session.name === null;
    if (!isJustBegun) introduce(this.#chat, session, !isBranch && page.messages.length > MESSAGES_SHOWN);
    follower.transcript.replay(isBranch ? [] : page.messages, MESSAGES_SHOWN);
    follower.start(page.head);
    this.#view.follower = follower;
    this.#view.editor.recall(writtenIn(page.messages));
  }

  print(lines: readonly string[]): void {
    this.#screen.print(lines);
  }

  pick<T>(title: string, choices: readonly Choice<T>[]): Promise<T | undefined> {
    return this.#ask((done) => picker(title, choices, done));
  }

  askSecret(title: string): Promise<string | undefined> {
    return this.#ask((done) => secretInput(title, done));
  }

  offer(text: string): void {
    if (this.#view.editor.text === "") this.#view.editor.set(text);
  }

  #ask<T>(open: (done: (value: T) => void) => Modal): Promise<T | undefined> {
    this.#screen.refresh();
    return new Promise((resolve) => {
      const close = (value?: T): void => {
        this.#modal = undefined;
        resolve(value);
      };
      this.#modal = { ...open(close), dismiss: close };
    });
  }

  #tell(text: string): void {
    this.print(paragraph("", text, this.width, dim));
  }

  #complain(error: unknown): void {
    this.print(paragraph(red("✗ "), messageOf(error), this.width, red));
  }

  #press(stroke: Stroke): void {
    const { editor, suggestions, hint } = this.#view;
    const { key } = stroke;
    this.#view.hint = undefined;
    this.#screen.refresh();
    if (this.#modal && (key === "escape" || key === "ctrl+c" || key === "ctrl+d")) this.#modal.dismiss();
    else if (this.#modal) this.#modal.press(stroke);
    else if (key === "ctrl+c") this.#interrupt(hint !== undefined);
    else if (key === "escape" && suggestions.items.length > 0 && !busySince(this.#view)) suggestions.close();
    else if (key === "escape") this.#stopWork();
    else if (key === "ctrl+d" && editor.text === "") this.leave();
    else if (key === "ctrl+l") this.#screen.clear();
    else if (key === "ctrl+z") this.#suspend();
    else if (key === "shift+tab") this.#enter("steer", "/mode");
    else if (key === "ctrl+g") this.#attempt(this.#editElsewhere());
    else if (key === "ctrl+v") this.#attempt(this.#input.pasteImage());
    else if (key === "enter" && !suggestions.isChosen && !editor.continueLine()) this.#enter("steer");
    else if (key === "tab" || (key === "enter" && suggestions.isChosen)) this.#completeOrQueue();
    else this.#input.press(stroke);
  }

  #attempt(work: Promise<unknown>): void {
    work.catch((error) => this.#complain(error)).finally(() => this.#screen.refresh());
  }

  #completeOrQueue(): void {
    const queue = (): unknown => busySince(this.#view) && !this.#view.follower?.pending && this.#enter("queue");
    const completing = this.#input.complete();
    if (completing) this.#attempt(completing.then((done) => done || queue()));
    else queue();
  }

  async #editElsewhere(): Promise<void> {
    const { editor, suggestions } = this.#view;
    suggestions.close();
    this.#keyboard.release();
    editor.set(await this.#screen.lend(() => editElsewhere(editor.text)).finally(() => this.#keyboard.take()));
  }

  #suspend(): void {
    this.#screen.hide();
    this.#keyboard.release();
    // Suspends the whole process group, as the terminal would. This returns once it is resumed.
    process.kill(0, "SIGTSTP");
    this.#keyboard.take();
    this.#screen.refresh();
  }

  #interrupt(again: boolean): void {
    const view = this.#view;
    if (again || view.stopping) this.#left.resolve("hurried");
    else if (!this.#stopWork() && this.#input.take() === "") view.hint = "Press Ctrl-C again to leave";
  }

  /** False when there is nothing to stop. */
  #stopWork(): boolean {
    const view = this.#view;
    const { follower } = view;
    if (this.#command) {
      this.#command.abort();
      return true;
    }
    const sending = this.#sending;
    const atWork = follower && !follower.stopped && ["running", "waiting"].includes(follower.session.status);
    if (follower?.reconnecting || !(sending || atWork)) return false;
    this.#attempt(this.#cancel(sending));
    return true;
  }

  /** A message that is on its way is stored first, or the run that it starts would not be stopped. */
  async #cancel(sending: Promise<unknown> | undefined): Promise<void> {
    this.#view.stopping = true;
    try {
      await sending?.catch(() => {});
      const { id, sessions } = this.#chat;
      if (id !== undefined) await sessions.cancel(id);
      await this.#view.follower?.catchUp();
    } finally {
      this.#view.stopping = false;
    }
  }

  #enter(delivery: "steer" | "queue", given?: string): void {
    const view = this.#view;
    const chat = this.#chat;
    const isOffered = chat.id === undefined && chat.connection.local && !view.entered && lacksModel(chat, this.#models);
    const line = given || this.#input.take() || (isOffered ? "/login" : "");
    if (line.trim() === "") return;
    const pending = view.follower?.pending;
    view.backlog.push(line);
    this.#work = this.#work.then(async () => {
      view.backlog.shift();
      const command = ownCommand(line) || line.startsWith("!") ? line : undefined;
      view.entered = { since: Date.now(), command };
      try {
        await this.#carryOut(line, delivery, pending);
      } catch (error) {
        this.#complain(error);
        if (!commandIn(line)) this.offer(line);
      }
      view.entered = undefined;
      this.#sending = undefined;
      this.#screen.refresh();
    });
  }

  async #carryOut(line: string, delivery: "steer" | "queue", pending: Pending | undefined): Promise<void> {
    const chat = this.#chat;
    // A follower that gave up on an absent gateway starts again.
    const lost = this.#view.follower?.stopped && this.#view.follower.session.id;
    if (lost && !/^\/(new|resume|exit)\b/.test(line)) await chat.open(await chat.sessions.get(lost));
    if (line.startsWith("!")) return this.#exec(line.slice(1).trim());
    const command = ownCommand(line);
    if (!command) {
      this.#sending = checkCommand(chat, line).then(() => chat.say(line, delivery, pending));
      await this.#sending;
      // The message is already stored, so a failure here must not put it back in the editor.
      return this.#view.follower?.catchUp().catch(() => {});
    }
    this.print(paragraph("", `› ${line.trim()}`, this.width, dim));
    const result = await runSlashCommand(chat, command, line);
    await this.#view.follower?.catchUp();
    if (result) this.#tell(result);
  }

  /** The output is shown by the log's entry, like that of a command run anywhere else. */
  async #exec(command: string): Promise<void> {
    if (command === "") return this.#tell("Give a command after the !, as in: !git status");
    const stop = new AbortController();
    this.#command = stop;
    try {
      await this.#chat.sessions.exec(await this.#chat.begin(), { command }, { signal: stop.signal });
    } catch (error) {
      if (!stop.signal.aborted) throw error;
    } finally {
      this.#command = undefined;
    }
    await this.#view.follower?.catchUp();
  }
}
