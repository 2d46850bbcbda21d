import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../../base/errors.js";
import type { Engine } from "../../runtime/engine/engine.js";
import type { Header } from "../../session/format/state.js";
import { namesIn } from "../../workspace/snapshots/durable.js";
import { isSourceError } from "../shared/helpers.js";
import { MAIN_THREAD } from "./formats/format.js";
import { readTranscript, type Transcript } from "./read/read-transcript.js";
import { RecordIndex } from "./read/record-index.js";
import { turnsOf } from "./read/turns.js";
import type { ChildFinder } from "./write/history-writer.js";
import { type Imported, importThread, sessionIdFor, type Thread } from "./write/import-thread.js";

/** For a sub-agent whose call is not known. No reply has position 0. */
const NO_CALL = "0.0";
const AGENT_FILE = /^agent-([\w-]+)\.jsonl$/;
/** Claude Code's summariser, whose summary is in the session itself. */
const SUMMARISER = "acompact-";
/** The prompt of the sub-agents that Claude Code starts by itself, only to fill the provider's cache. */
const WARM_UP = /^\s*warm-?up\s*$/i;
const READING_SHARE = 0.4;

export interface TranscriptOptions {
  /** The directory to work in, in place of the one that the transcript names. */
  cwd?: string;
  bytes: number;
  onProgress?(share: number): void;
}

type SpawnedBy = Thread["spawn"];

function subagentFolderOf(path: string): string {
  return join(path.replace(/\.jsonl$/, ""), "subagents");
}

/** One file's conversations: its own, and those of its sub-agents, which are inside it or in files near it. */
class FileImport {
  /** The inline threads that are not imported yet, with their prompts. */
  readonly #inline = new Map<string, string>();
  readonly #agents = new Map<string, string | undefined>();

  constructor(
    private readonly engine: Engine,
    private readonly path: string,
    private readonly transcript: Transcript,
  ) {}

  async import(options: TranscriptOptions, given: SpawnedBy): Promise<Imported | undefined> {
    const { index, about } = this.transcript;
    const isWarmUp = (thread: string): boolean => thread !== MAIN_THREAD && WARM_UP.test(index.promptOf(thread));
    const [own, ...others] = index.threads().filter((thread) => !isWarmUp(thread));
    if (own === undefined) return undefined;
    for (const thread of others) this.#inline.set(thread, index.promptOf(thread));
    const spawn = given ?? (await this.#namedParent());
    const onProgress = (share: number): void => options.onProgress?.(READING_SHARE + share * (1 - READING_SHARE));
    const thread = { ...this.#thread(own, spawn, onProgress), title: about.title, cwd: options.cwd ?? about.cwd };
    const imported = await importThread(this.engine, thread);
    if (imported) await this.#importUncalled(imported.header);
    return imported;
  }

  async #namedParent(): Promise<SpawnedBy> {
    const { format, about } = this.transcript;
    const listed = about.spawnedBy && (await this.engine.store.get(sessionIdFor(format, about.spawnedBy)));
    return listed ? { parent: listed.header, call: NO_CALL } : undefined;
  }

  #thread(name: string, spawn: SpawnedBy, onProgress: (share: number) => void = () => {}): Thread {
    const { format, about, records, index } = this.transcript;
    return {
      path: this.path,
      format,
      identity: name === MAIN_THREAD ? about.id : `${about.id}/${name}`,
      records,
      spawn,
      turns: turnsOf(index, name, onProgress),
      childrenOf:
        (parent): ChildFinder =>
        async ({ id, prompt, agent }) => {
          const inline = [...this.#inline].find(([thread, text]) => (agent ? thread === agent : text === prompt))?.[0];
          const child = inline ?? (name === MAIN_THREAD ? agent : undefined);
          return child === undefined ? undefined : this.#importAgent(child, { parent, call: id });
        },
    };
  }

  async #importAgent(agent: string, spawn: SpawnedBy): Promise<string | undefined> {
    if (!this.#agents.has(agent)) {
      const imported = this.#inline.delete(agent)
        ? await importThread(this.engine, this.#thread(agent, spawn))
        : await this.#importAgentFile(`agent-${agent}.jsonl`, spawn);
      this.#agents.set(agent, imported?.header.id);
    }
    return this.#agents.get(agent);
  }

  async #importAgentFile(name: string, spawn: SpawnedBy): Promise<Imported | undefined> {
    const folders = AGENT_FILE.test(name) ? [subagentFolderOf(this.path), dirname(this.path)] : [];
    const path = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
    // A sub-agent's file leads to no others, so files that name each other end here.
    if (!path || AGENT_FILE.test(basename(this.path))) return undefined;
    try {
      const imported = await importTranscript(this.engine, path, { bytes: 1 }, spawn);
      if (typeof imported !== "string") return imported;
      if (imported === "no transcript" || spawn?.call !== NO_CALL)
        this.engine.warn(`${path}: skipped this sub-agent, since the file holds no conversation.`);
    } catch (error) {
      if (!isSourceError(error)) throw error;
      this.engine.warn(`${path}: skipped this sub-agent. ${messageOf(error)}`);
    }
    return undefined;
  }

  /** Sub-agents that no new call led to: their call was stopped, or was imported earlier and they have gone on. */
  async #importUncalled(parent: Header): Promise<void> {
    const files = (await namesIn(subagentFolderOf(this.path)).catch(() => [])).flatMap(
      (name) => AGENT_FILE.exec(name)?.[1] ?? [],
    );
    for (const agent of [...this.#inline.keys(), ...files]) {
      if (!agent.startsWith(SUMMARISER)) await this.#importAgent(agent, { parent, call: NO_CALL });
    }
  }
}

export async function importTranscript(
  engine: Engine,
  path: string,
  options: TranscriptOptions,
  spawn?: SpawnedBy,
): Promise<Imported | "no transcript" | "no messages"> {
  const index = new RecordIndex();
  try {
    const transcript = await readTranscript(path, {
      index,
      lineBytes: engine.settings.limits.importLineBytes,
      warn: engine.warn,
      onRead: (bytes) => options.onProgress?.((READING_SHARE * bytes) / Math.max(options.bytes, bytes)),
    });
    if (!transcript) return "no transcript";
    return (await new FileImport(engine, path, transcript).import(options, spawn)) ?? "no messages";
  } finally {
    index.close();
  }
}
