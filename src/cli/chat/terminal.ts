import type { Message, ModelList, Session } from "../../api/views.js";
import { messageOf } from "../../base/errors.js";
import { settlesWithin } from "../../base/wait.js";
import type { Pending } from "../../session/format/state.js";
import { type Connection, projectDirectory } from "../connect.js";
import { commandLine, shortId } from "../format.js";
import { divertNotes, note } from "../output.js";
import { Chat, type Surface } from "./chat.js";
import { Editor } from "./editor.js";
import { Follower } from "./follower.js";
import { Keyboard, type Stroke } from "./keyboard.js";
import { busySince, frameOf, heading, SPINNER_MS, suggestionsFor, titleOf, type View } from "./layout.js";
import { type Choice, Picker } from "./picker.js";
import { Screen } from "./screen.js";
import { isSlashCommand, nameOf, runSlashCommand } from "./slash.js";
import { dim, paragraph, red, yellow } from "./style.js";

const MESSAGES_READ = 200;
const MESSAGES_SHOWN = 20;
/** How long an exit waits for the last entered line to be stored. */
const PARTING_MS = 2000;
const OFFLINE = 'No model is connected, so "offline" stands in. It only runs lines that start with "$ ", such as: $ ls';

function writtenIn(messages: readonly Message[]): string[] {
  return messages.flatMap(({ role, text }) => (role === "user" ? [text] : []));
}

/** The interactive chat: its key handling, start-up and exit. */
export class Terminal implements Surface {
  readonly #chat: Chat;
  readonly #models: ModelList;
  readonly #view: View & { backlog: string[] };
  readonly #screen: Screen = new Screen(
    () => this.#picker?.frame(this.width, this.#screen.height) ?? frameOf(this.#view, this.width, this.#screen.height),
  );
  readonly #keyboard = new Keyboard((stroke) => this.#press(stroke));
  #picker: Pick<Picker<unknown>, "frame" | "press"> | undefined;
  /** Lines are carried out one at a time, in the order in which they were entered. */
  #work: Promise<void> = Promise.resolve();
  #command: AbortController | undefined;
  #sending: Promise<unknown> | undefined;
  leave: () => void = () => {};

  constructor(connection: Connection, models: ModelList) {
    this.#chat = new Chat(connection, this);
    this.#models = models;
    const model = connection.settings.model ?? models.default;
    this.#view = { editor: new Editor(), model, backlog: [], stopping: false };
  }

  get width(): number {
    return this.#screen.width;
  }

  /** Resolves when the person leaves, or the terminal goes away. */
  async run(first: Session | undefined): Promise<void> {
    const left = new Promise<void>((resolve) => {
      this.leave = resolve;
    });
    process.once("SIGHUP", this.leave).once("SIGTERM", this.leave);
    process.stdin.on("end", this.leave).on("error", this.leave);
    process.stdout.on("resize", () => this.#screen.refresh());
    const spinner = setInterval(() => busySince(this.#view) && this.#screen.refresh(), SPINNER_MS);
    divertNotes((text) => this.print(paragraph("", text, this.width, yellow)));
    this.#keyboard.take();
    try {
      this.#work = this.#chat.open(first);
      await this.#work;
      await left;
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
    this.#sayGoodbye();
  }

  async show(session: Session | undefined): Promise<void> {
    const { sessions } = this.#chat;
    const page = session && (await sessions.messages(session.id, { limit: MESSAGES_READ }));
    const earlier = this.#view.follower;
    earlier?.stop();
    this.#view.follower = undefined;
    if (!session || !page) return this.#greet();
    const follower = new Follower(sessions, session, this.#screen, (error) => this.#complain(error));
    const isBranch =
      earlier !== undefined && session.parent?.id === earlier.session.id && page.head === session.parent.at + 1;
    const isJustBegun = page.head === 1 && session.name === null;
    if (!isJustBegun) this.print(heading(titleOf(session), session.workspace, this.width));
    if (!isBranch && page.messages.length > MESSAGES_SHOWN) {
      this.#tell(`Earlier messages: ${commandLine("show", session.name ?? shortId(session.id))}`);
    }
    follower.transcript.replay(isBranch ? [] : page.messages, MESSAGES_SHOWN);
    follower.start(page.head);
    this.#view.follower = follower;
    this.#view.editor.recall(writtenIn(page.messages));
  }

  print(lines: readonly string[]): void {
    this.#screen.print(lines);
  }

  pick<T>(title: string, choices: readonly Choice<T>[]): Promise<T | undefined> {
    this.#screen.refresh();
    return new Promise((resolve) => {
      this.#picker = new Picker(title, choices, (value) => {
        this.#picker = undefined;
        resolve(value);
      });
    });
  }

  offer(text: string): void {
    if (this.#view.editor.text === "") this.#view.editor.set(text);
  }

  /** A new session's history begins with the messages of the project's latest one, so no file has to keep them. */
  async #greet(): Promise<void> {
    const { connection, sessions } = this.#chat;
    const cwd = projectDirectory(connection);
    const [latest] = (await sessions.list({ cwd, limit: 1 })).sessions;
    const resume = latest ? paragraph("", "/resume opens an earlier session.", this.width, dim) : [];
    this.print([...heading("Perdure", cwd, this.width), ...resume]);
    const { advice } = this.#models;
    if (advice !== null && connection.settings.model === undefined) this.#tell(`${OFFLINE}\n\n${advice}`);
    if (latest)
      this.#view.editor.recall(writtenIn((await sessions.messages(latest.id, { limit: MESSAGES_READ })).messages));
  }

  #sayGoodbye(): void {
    const { follower } = this.#view;
    if (!follower || follower.deleted) return;
    const { id, name, status } = follower.session;
    const run = this.#chat.connection.host ? "The run pauses after this step." : "The run goes on in the gateway.";
    note(`\n${status === "running" ? `${run}\n` : ""}To come back: ${commandLine("-s", name ?? shortId(id))}`);
  }

  #tell(text: string): void {
    this.print(paragraph("", text, this.width, dim));
  }

  #complain(error: unknown): void {
    this.print(paragraph(red("✗ "), messageOf(error), this.width, red));
  }

  #press(stroke: Stroke): void {
    const { editor, hint, follower } = this.#view;
    const { key } = stroke;
    this.#view.hint = undefined;
    this.#screen.refresh();
    if (this.#picker) this.#picker.press(stroke);
    else if (key === "ctrl+c") this.#interrupt(hint !== undefined);
    else if (key === "escape") this.#stopWork();
    else if (key === "ctrl+d" && editor.text === "") this.leave();
    else if (key === "ctrl+l") this.#screen.clear();
    else if (key === "ctrl+z") this.#suspend();
    else if (key === "enter" && !editor.continueLine()) this.#enter("steer");
    else if (key === "tab" && !this.#complete() && busySince(this.#view) && !follower?.pending) this.#enter("queue");
    else editor.press(stroke);
  }

  #complete(): boolean {
    const [first] = suggestionsFor(this.#view.editor.text);
    if (first) this.#view.editor.set(`${nameOf(first)} `);
    return first !== undefined;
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
    if (again || view.stopping) this.leave();
    else if (!this.#stopWork() && view.editor.take() === "") view.hint = "Press Ctrl-C again to leave";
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
    view.stopping = true;
    this.#cancel(sending)
      .catch((error) => this.#complain(error))
      .finally(() => {
        view.stopping = false;
        this.#screen.refresh();
      });
    return true;
  }

  /** A message that is on its way is stored first, or the run that it starts would not be stopped. */
  async #cancel(sending: Promise<unknown> | undefined): Promise<void> {
    await sending?.catch(() => {});
    const { id, sessions } = this.#chat;
    if (id !== undefined) await sessions.cancel(id);
    await this.#view.follower?.catchUp();
  }

  #enter(delivery: "steer" | "queue"): void {
    const view = this.#view;
    const line = view.editor.take();
    if (line.trim() === "") return;
    const pending = view.follower?.pending;
    view.backlog.push(line);
    this.#work = this.#work.then(async () => {
      view.backlog.shift();
      const command = isSlashCommand(line) || line.startsWith("!") ? line : undefined;
      view.entered = { since: Date.now(), command };
      try {
        await this.#carryOut(line, delivery, pending);
      } catch (error) {
        this.#complain(error);
        if (!isSlashCommand(line)) this.offer(line);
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
    if (!isSlashCommand(line) && !line.startsWith("!")) {
      this.#sending = chat.say(line, delivery, pending);
      await this.#sending;
      // The message is already stored, so a failure here must not put it back in the editor.
      return this.#view.follower?.catchUp().catch(() => {});
    }
    if (line.startsWith("!")) return this.#exec(line.slice(1).trim());
    this.print(paragraph("", `› ${line.trim()}`, this.width, dim));
    const result = await runSlashCommand(chat, line);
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
