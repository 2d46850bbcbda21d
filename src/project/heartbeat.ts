import { mkdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { folderOf } from "./released.js";
import type { ProjectState } from "./state.js";

/** A file whose time says when a run last had the directory. Later changes there are a person's. */
export class Heartbeat {
  readonly #path: string;
  readonly #node: string;
  #isBeating = false;

  constructor(
    home: string,
    id: string,
    private readonly state: ProjectState,
  ) {
    this.#path = join(folderOf(home, id), "heartbeat");
    this.#node = `${hostname()} ${home}`;
  }

  get last(): number {
    return statSync(this.#path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  }

  get wasElsewhere(): boolean {
    return (this.state.node ?? this.#node) !== this.#node;
  }

  /** Call once the directory is known to hold nothing of a person's. */
  start(): void {
    mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
    writeFileSync(this.#path, "");
    this.state.node = this.#node;
    this.#isBeating = true;
  }

  beat(): void {
    try {
      if (this.#isBeating) utimesSync(this.#path, new Date(), new Date());
    } catch {
      // A disk that refuses the heartbeat also refuses the agent's files, and that is reported.
    }
  }
}
