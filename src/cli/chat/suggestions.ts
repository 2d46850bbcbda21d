import { commandIn, commandSuggestion, openMention, pathSuggestion, type Suggestion } from "../../api/typed-text.js";
import type { CommandView } from "../../api/views.js";
import type { Chat } from "./chat.js";
import type { Editor } from "./editor.js";
import { nameOf, SLASH_COMMANDS } from "./slash.js";

const SHOWN = 6;

/** What the word before the cursor may become: a command after a first `/`, and a path after an `@`. */
export class Suggestions {
  items: readonly Suggestion[] = [];
  at = 0;
  /** The arrow keys have chosen one, so Enter takes it and sends nothing. */
  isChosen = false;
  /** Read once for each name that is typed. */
  #commands: Promise<readonly CommandView[]> | undefined;
  #typed = "";
  #loading: Promise<void> | undefined;

  constructor(
    private readonly chat: Chat,
    private readonly editor: Editor,
    private readonly onChange: () => void,
  ) {}

  /** Whether a command or a path is being typed, though its list may not have come yet. */
  get isOpen(): boolean {
    return this.items.length > 0 || this.#loading !== undefined;
  }

  close(): void {
    this.#show("", []);
    this.#commands = this.#loading = undefined;
  }

  move(step: 1 | -1): void {
    this.at = (this.at + step + this.items.length) % this.items.length;
    this.isChosen = true;
  }

  /** Puts the marked one in the editor, once the list for what is typed has come. False if there is none. */
  async accept(): Promise<boolean> {
    const { text } = this.editor;
    if (this.#loading && !(this.#typed.startsWith("/") && this.items.length > 0)) await this.#loading;
    if (text !== this.editor.text) return true;
    const chosen = this.items[this.at];
    if (!chosen) return false;
    this.editor.replace(this.#typed.length, chosen.text);
    this.update();
    return true;
  }

  update(): void {
    const { text, beforeCursor } = this.editor;
    const mention = text.startsWith("!") ? undefined : openMention(beforeCursor);
    if (mention) {
      const paths = this.chat.paths(mention.query, SHOWN).then((found) => found.map(pathSuggestion));
      // The last list stays until the next has come, so that it doesn't flicker.
      this.#load(beforeCursor.slice(-mention.length), this.#typed.startsWith("@") ? this.items : [], paths);
    } else if (text === beforeCursor && !/\s/.test(text) && commandIn(text)) {
      this.#commands ??= this.chat.commands().then(({ commands }) => commands);
      const all = this.#commands.then((commands) => commandSuggestions(text, commands));
      this.#load(text, commandSuggestions(text, []), all);
    } else this.close();
  }

  #load(typed: string, meanwhile: readonly Suggestion[], coming: Promise<Suggestion[]>): void {
    this.#show(typed, meanwhile);
    // Sending reports whatever made the list fail.
    const loading = coming
      .catch(() => meanwhile)
      .then((items) => {
        if (this.#loading !== loading) return;
        this.#loading = undefined;
        this.items = items;
        this.at = Math.max(0, Math.min(this.at, items.length - 1));
        this.onChange();
      });
    this.#loading = loading;
  }

  #show(typed: string, items: readonly Suggestion[]): void {
    this.#typed = typed;
    this.items = items;
    this.at = 0;
    this.isChosen = false;
    this.onChange();
  }
}

function commandSuggestions(typed: string, commands: readonly CommandView[]): Suggestion[] {
  const own = SLASH_COMMANDS.map((each) => ({ label: each.usage, detail: each.summary, text: `${nameOf(each)} ` }));
  const found = commands
    .map(commandSuggestion)
    .filter(({ text }) => !own.some((other) => other.text === text.toLowerCase()));
  return [...own, ...found].filter(({ text }) => text.toLowerCase().startsWith(typed.toLowerCase())).slice(0, SHOWN);
}
