import type { Chat } from "./chat.js";
import { Editor } from "./editor.js";
import type { Stroke } from "./keyboard.js";
import { mentionsFor } from "./local-files.js";
import { Suggestions } from "./suggestions.js";

const BROWSING = ["up", "down", "ctrl+p", "ctrl+n"];

/** The message that is being written, with its completions and what is pasted into it. */
export class Input {
  readonly editor = new Editor();
  readonly suggestions: Suggestions;
  readonly #chat: Chat;
  #isDue = false;

  constructor(chat: Chat, onChange: () => void) {
    this.#chat = chat;
    this.suggestions = new Suggestions(chat, this.editor, onChange);
  }

  press(stroke: Stroke): void {
    const { editor, suggestions } = this;
    const isBrowsing = BROWSING.includes(stroke.key ?? "");
    if (isBrowsing && suggestions.items.length > 0) {
      suggestions.move(stroke.key === "up" || stroke.key === "ctrl+p" ? -1 : 1);
      return;
    }
    editor.press(stroke.text !== undefined && stroke.pasted ? { text: this.#asPasted(stroke.text) } : stroke);
    // A list that opened on an earlier message would take the arrow keys from the history.
    if (isBrowsing) suggestions.close();
    else this.#suggestSoon();
  }

  take(): string {
    this.#isDue = false;
    this.suggestions.close();
    return this.editor.take();
  }

  /** Undefined when nothing is being typed that could be completed. */
  complete(): Promise<boolean> | undefined {
    this.#suggest();
    return this.suggestions.isOpen ? this.suggestions.accept() : undefined;
  }

  async pasteImage(): Promise<void> {
    const { images, connection } = this.#chat;
    const { clipboardImage } = await import("./clipboard.js");
    const { bytes, mediaType } = await clipboardImage(connection.settings.limits);
    const number = images.size + 1;
    images.set(`[image ${number}]`, {
      name: `image-${number}.${mediaType.slice("image/".length)}`,
      mediaType,
      data: bytes.toString("base64"),
    });
    this.editor.press({ text: `[image ${number}] ` });
  }

  /** A path stays a path in a shell command, and in the middle of a word. */
  #asPasted(text: string): string {
    const { beforeCursor } = this.editor;
    const startsWord = /^$|\s$/.test(beforeCursor.slice(-1)) && !beforeCursor.startsWith("!");
    return (startsWord && mentionsFor(text, this.#chat.directory)) || text;
  }

  /** Once for all the keys that came together. */
  #suggestSoon(): void {
    if (!this.#isDue) queueMicrotask(() => this.#suggest());
    this.#isDue = true;
  }

  #suggest(): void {
    if (this.#isDue) this.suggestions.update();
    this.#isDue = false;
  }
}
