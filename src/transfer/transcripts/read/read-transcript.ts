import { readdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { PerdureError } from "../../../base/errors.js";
import { isObject } from "../../../base/json.js";
import { withoutUtf16 } from "../../../config/text-file.js";
import type { JsonObject } from "../../../session/format/content.js";
import { unpacked } from "../../shared/byte-stream.js";
import { type Line, LineJoiner, linesOf, recordsIn } from "../../shared/json-lines.js";
import { claudeCode } from "../formats/claude-code.js";
import { codex } from "../formats/codex.js";
import { countOf, idOf, objectOf } from "../formats/fields.js";
import type { Format, Metadata, Reader, Sink } from "../formats/format.js";
import { pi } from "../formats/pi.js";
import type { RecordIndex } from "./record-index.js";

const FORMATS = [claudeCode, codex, pi];
/** How far to look for a record that tells the format. */
const MOST_UNRECOGNISED = 1000;
const MOST_WARNINGS = 100;
const MOST_BASES = 50;

export interface ReadOptions {
  /** Takes the records. */
  index: RecordIndex;
  lineBytes: number;
  warn(message: string): void;
  onRead(bytes: number): void;
}

export interface Transcript {
  format: Format;
  about: Metadata;
  index: RecordIndex;
  records: number;
}

interface ParsedLine {
  line: Line;
  /** The record, or what was lost in its place. */
  record: JsonObject | string;
}

async function* recordsOf(path: string, { lineBytes, onRead }: ReadOptions): AsyncIterable<ParsedLine[]> {
  const joiner = new LineJoiner(lineBytes);
  const parse = (line: Line): ParsedLine[] =>
    line.text === undefined
      ? [{ line, record: `a line of more than ${lineBytes} bytes (limits.importLineBytes)` }]
      : recordsIn(line.text).map((record) => ({ line, record: record ?? "a record that is cut off or damaged" }));
  for await (const lines of linesOf(withoutUtf16(unpacked(path, onRead)), lineBytes)) {
    yield lines.flatMap((line) => joiner.push(line)).flatMap(parse);
  }
  yield joiner.end().flatMap(parse);
}

/** Codex keeps every rollout under one of two folders in its home, named after its thread. */
async function findRollout(near: string, thread: string): Promise<string | undefined> {
  const home = /^(.*)[\\/](?:archived_)?sessions[\\/]/.exec(resolve(near))?.[1];
  const folders = [dirname(near), ...(home ? [join(home, "sessions"), join(home, "archived_sessions")] : [])];
  for (const folder of folders) {
    const names = await readdir(folder, { recursive: folder !== folders[0] }).catch(() => []);
    const name = names.find((name) => /^rollout-.*\.jsonl/.test(basename(name)) && basename(name).includes(thread));
    if (name) return join(folder, name);
  }
  return undefined;
}

class TranscriptReader {
  readonly about: Metadata = {};
  readonly warnings: string[] = [];
  format: Format | undefined;
  records = 0;
  unreported = 0;
  readonly #files = new Set<string>();
  #reader: Reader | undefined;
  #place = "";

  constructor(private readonly options: ReadOptions) {}

  #lose(what: string): void {
    if (this.warnings.length < MOST_WARNINGS) this.warnings.push(`${this.#place}: skipped ${what}.`);
    else this.unreported++;
  }

  #start(format: Format): Reader {
    const { index } = this.options;
    const sink: Sink = {
      about: this.about,
      add: (link) => index.add(link),
      threadOf: (id) => index.threadOf(id),
      rollBack: (turns) => index.rollBack(turns),
      lose: (what) => this.#lose(what),
    };
    this.format = format;
    return format.reader(sink);
  }

  #feed(reader: Reader, path: string, { line, record }: ParsedLine): void {
    this.#place = `${path}, line ${line.number}`;
    this.records++;
    try {
      if (typeof record === "string") {
        this.#lose(record);
        reader.gap?.();
      } else reader.record(record);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.#lose("a record that is nested too deeply");
    }
  }

  /** A paginated Codex rollout begins with a pointer to its history in another. */
  async #readBase(path: string, base: JsonObject): Promise<void> {
    const thread = idOf(base.thread_id);
    const file = thread && this.#files.size < MOST_BASES ? await findRollout(path, thread) : undefined;
    if (!file || this.#files.has(resolve(file))) return this.#lose("the earlier history, whose rollout was not found");
    const [ordinal, bytes] = [base.end_ordinal_exclusive, countOf(base.end_byte_offset)];
    await this.read(file, ({ line, record }) => {
      const own = objectOf(record).ordinal;
      // Ordinals can repeat, but unlike offsets they survive a change of line ends.
      const pastOrdinal = typeof own === "number" && typeof ordinal === "number" ? own >= ordinal : undefined;
      return bytes > 0 ? line.offset >= bytes && pastOrdinal !== false : pastOrdinal === true;
    });
  }

  async read(path: string, isPastEnd?: (found: ParsedLine) => boolean): Promise<void> {
    this.#files.add(resolve(path));
    const early: ParsedLine[] = [];
    let hasMeta = false;
    for await (const batch of recordsOf(path, isPastEnd ? { ...this.options, onRead: () => {} } : this.options)) {
      for (const found of batch) {
        if (isPastEnd?.(found)) return;
        const record = objectOf(found.record);
        const format = this.#reader ? undefined : FORMATS.find((format) => format.recognises(record));
        if (format) this.#reader = this.#start(format);
        if (early.push(found) > MOST_UNRECOGNISED) return;
        if (!this.#reader) continue;
        for (const next of early.splice(0)) this.#feed(this.#reader, path, next);
        if (hasMeta || record.type !== "session_meta") continue;
        hasMeta = true;
        const { history_base: base } = objectOf(record.payload);
        if (isObject(base)) await this.#readBase(path, base);
      }
    }
    if (!isPastEnd) this.#reader?.end?.();
    const tooLong = early.find(({ line }) => line.text === undefined);
    if (tooLong) throw new PerdureError("limit", `${path}, line ${tooLong.line.number} is ${tooLong.record}.`);
  }
}

/** Undefined for a file that is no transcript. */
export async function readTranscript(path: string, options: ReadOptions): Promise<Transcript | undefined> {
  const reader = new TranscriptReader(options);
  await reader.read(path);
  const { format, about, records, warnings, unreported } = reader;
  if (!format) return undefined;
  for (const warning of warnings) options.warn(warning);
  if (unreported > 0) options.warn(`${path}: skipped ${unreported} more parts that could not be read.`);
  return { format, about, index: options.index, records };
}
