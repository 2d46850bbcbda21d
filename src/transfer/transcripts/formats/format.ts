import type { Finish, JsonObject, ReplyPart, Usage } from "../../../session/format/content.js";
import type { CallResult, Source } from "../../../session/format/state.js";

// What a transcript says, in the terms that every format is translated to.

export interface InlineFile {
  mediaType: string;
  base64: string;
}

export interface Content {
  text: string;
  files: InlineFile[];
}

export interface SaidStep extends Content {
  kind: "said";
  source: Source;
}

export interface ResultStep extends Content {
  kind: "result";
  call: string;
  status: CallResult["status"];
  /** The other tool's id for the sub-agent that did the work. */
  agent?: string;
}

export interface ReplyStep {
  kind: "reply";
  model: string;
  parts: ReplyPart[];
  usage?: Usage;
  finish?: Finish;
}

export interface CompactionStep {
  kind: "compaction";
  /** Empty when the transcript has none that can be read. */
  summary: string;
  /** The id of the first record that stays in the context. */
  keepFrom?: string;
  /** The texts of the messages that stay in the context. */
  keepTexts?: string[];
}

export type Step =
  | SaidStep
  | ResultStep
  | ReplyStep
  | CompactionStep
  /** For people only. */
  | { kind: "notice"; text: string }
  | { kind: "command"; command: string; output: string; exitCode: number | null; quiet: boolean };

/** One record's place in its transcript. */
export interface Link {
  id?: string;
  /** Null for a root. Left out, or naming no record, it means the record before. */
  parent?: string | null;
  /** The conversation that it belongs to, where a file holds sub-agents too. */
  thread?: string;
  /** Records with one group make up one reply or one compaction. */
  group?: number;
  /** True for bookkeeping records, which never decide which branch is the main one. */
  aside?: boolean;
  at: number | undefined;
  steps: Step[];
}

/** What a transcript says about itself. */
export interface Metadata {
  id?: string;
  /** The session that started this one as a sub-agent. */
  spawnedBy?: string;
  cwd?: string;
  title?: string;
}

export interface Sink {
  about: Metadata;
  add(link: Link): void;
  threadOf(id: string): string | undefined;
  /** Undoes a person's last messages, and all that followed them. */
  rollBack(turns: number): void;
  /** Reports a loss in the record that is being read. */
  lose(what: string): void;
}

export interface Reader {
  record(record: JsonObject): void;
  /** A record stood here that could not be read. */
  gap?(): void;
  end?(): void;
}

export interface Format {
  /** Part of the ids of imported sessions, so it never changes. */
  key: string;
  name: string;
  recognises(record: JsonObject): boolean;
  reader(sink: Sink): Reader;
}

export const PERSON: Source = { kind: "person" };
export const PROGRAM: Source = { kind: "program" };
export const MAIN_THREAD = "";
