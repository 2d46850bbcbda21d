import { type Content, type Link, PERSON, PROGRAM, type Step } from "./format.js";

/** Text about Codex's own setup, which would mislead a model that runs here. */
const SETUP = /^\s*(<(environment_context|user_instructions|recommended_plugins)>|# AGENTS\.md instructions)/;
const NOTIFICATION = /^\s*<(turn_aborted|subagent_notification|user_shell_command|user_action|skill)>/;
const IMAGE_LABEL = /^<\/?image\b[^>\n]*>(\n|$)/gm;
const IDE_CONTEXT = "# Context from my IDE setup:";
const IDE_REQUEST = "## My request for Codex:";

export function typedPart(text: string): string {
  const at = text.trimStart().startsWith(IDE_CONTEXT) ? text.indexOf(IDE_REQUEST) : -1;
  return at < 0 ? text : text.slice(at + IDE_REQUEST.length).trim();
}

function looksInjected(text: string): boolean {
  return SETUP.test(text) || NOTIFICATION.test(text);
}

function typedSteps({ text, files }: Content): Step[] {
  const typed = typedPart(text);
  const said: Step = { kind: "said", text: typed, files, source: PERSON };
  return typed === text ? [said] : [{ kind: "notice", text: text.slice(0, text.indexOf(IDE_REQUEST)).trim() }, said];
}

function injectedStep(content: Content): Step {
  return SETUP.test(content.text)
    ? { kind: "notice", text: content.text }
    : { kind: "said", ...content, source: PROGRAM };
}

interface Prompt extends Content {
  at: number | undefined;
  /** Whether the model saw it, and whether the interface reported that a person sent it. */
  item: boolean;
  event: boolean;
}

/** Codex records a prompt twice, as an item and as an event, in either order. This joins the two. */
export class Prompts {
  #waiting: Prompt[] = [];
  #hasEvents = false;
  #hasGap = false;

  get size(): number {
    return this.#waiting.length;
  }

  add(stream: "item" | "event", content: Content, at: number | undefined): void {
    this.#hasEvents ||= stream === "event";
    const text = content.files.length > 0 ? content.text.replace(IMAGE_LABEL, "") : content.text;
    const prompt = { ...content, text, at, item: stream === "item", event: stream === "event" };
    const others = this.#waiting.filter((other) => !other[stream]);
    const holds = (item: Prompt, event: Prompt): boolean =>
      !looksInjected(item.text) && event.text.trim() !== "" && item.text.includes(event.text.trim());
    const twin =
      others.findLast((other) => other.text.trim() === text.trim()) ??
      others.findLast((other) => (prompt.item ? holds(prompt, other) : holds(other, prompt)));
    if (twin) Object.assign(twin, prompt.item ? prompt : {}, { item: true, event: true });
    else this.#waiting.push(prompt);
  }

  /** An event may be missing here, through damage or because the file ends. */
  noteGap(): void {
    this.#hasGap = true;
  }

  /** Two records of one prompt whose texts differ, as when a published copy has changed only one. */
  #joinNeighbours(): void {
    for (const event of this.#waiting.filter(({ item }) => !item)) {
      const at = this.#waiting.indexOf(event);
      const item = [this.#waiting[at - 1], this.#waiting[at + 1]].find(
        (other) => other && !other.event && !looksInjected(other.text) && !other.text.startsWith("<"),
      );
      if (!item) continue;
      Object.assign(item, { event: true, text: item.text || event.text });
      this.#waiting.splice(at, 1);
    }
  }

  take(): Link[] {
    if (!this.#hasGap) this.#joinNeighbours();
    const guess = !this.#hasEvents || this.#hasGap;
    const links = this.#waiting.map(({ text, files, at, event }): Link => {
      const typed = event || (guess && !looksInjected(text));
      return { at, steps: typed ? typedSteps({ text, files }) : [injectedStep({ text, files })] };
    });
    this.#waiting = [];
    this.#hasGap = false;
    return links;
  }
}
