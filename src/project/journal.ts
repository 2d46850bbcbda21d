import { z } from "zod";
import type { LocalSessions } from "../api/local-sessions.js";
import { PerdureError } from "../base/errors.js";
import type { JsonObject } from "../session/format/content.js";
import { fromStored, type ProjectState } from "./state.js";

// A project's state is in the log of its session, as changes to named fields, and now and then whole.

export const TOPICS = {
  change: "project-change",
  note: "project-note",
  pause: "project-pause",
  report: "project-report",
  end: "project-end",
} as const;

/** A reader goes back at most this many changes. */
const WHOLE_EVERY = 500;

export const Change = z.object({
  /** It builds on no earlier change. */
  whole: z.boolean(),
  /** Null removes a field. */
  fields: z.array(z.tuple([z.string(), z.unknown()])),
  /** The list keeps this many bytes at its start and at its end. Between them go `hex`, which no masking alters. */
  list: z.object({ start: z.number(), end: z.number(), hex: z.string() }).optional(),
});
type Change = z.infer<typeof Change>;

function fieldsOf({ tracks, burnUp, list: _, ...rest }: ProjectState): Map<string, string> {
  const fields = [
    ...Object.entries(rest),
    ...[...tracks].map(([id, track]) => [`track ${id}`, track] as const),
    ...burnUp.map((point, at) => [`point ${at}`, point] as const),
  ];
  return new Map(fields.flatMap(([name, value]) => (value == null ? [] : [[name, JSON.stringify(value)]])));
}

function splice(from: Buffer, to: Buffer): Change["list"] {
  if (from.equals(to)) return undefined;
  const most = Math.min(from.length, to.length);
  let [start, end] = [0, 0];
  while (start < most && from[start] === to[start]) start++;
  while (start + end < most && from.at(-1 - end) === to.at(-1 - end)) end++;
  return { start, end, hex: to.toString("hex", start, to.length - end) };
}

function folded(changes: readonly Change[]): ProjectState {
  const fields = new Map<string, unknown>();
  let list = Buffer.alloc(0);
  for (const change of changes) {
    for (const [name, value] of change.fields) value === null ? fields.delete(name) : fields.set(name, value);
    if (!change.list) continue;
    const { start, end, hex } = change.list;
    list = Buffer.concat([list.subarray(0, start), Buffer.from(hex, "hex"), list.subarray(list.length - end)]);
  }
  const under = (prefix: string): [string, unknown][] =>
    [...fields].flatMap(([name, value]) => (name.startsWith(prefix) ? [[name.slice(prefix.length), value]] : []));
  return fromStored({
    ...Object.fromEntries(fields),
    list: list.length > 0 ? list.toString("base64") : undefined,
    tracks: under("track "),
    burnUp: under("point ").map(([, point]) => point),
  });
}

export class Journal {
  #fields = new Map<string, string>();
  #list: Buffer = Buffer.alloc(0);
  #sinceWhole = WHOLE_EVERY;
  #written: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly sessions: LocalSessions,
    readonly session: string,
    /** A run's journal writes nothing once this is true, or once another process holds the session. */
    private readonly isLost?: () => boolean,
  ) {}

  async load(): Promise<ProjectState | undefined> {
    const changes: Change[] = [];
    for (let before: number | undefined; !changes.at(-1)?.whole; ) {
      const range = { before, limit: 200, newestFirst: true, types: ["annotated"] } as const;
      const page = await this.sessions.entries(this.session, range);
      if (page.length === 0) return undefined;
      for (const entry of page)
        if (entry.type === "annotated" && entry.topic === TOPICS.change && !changes.at(-1)?.whole)
          changes.push(Change.parse(entry.data));
      before = page.at(-1)?.seq;
    }
    const state = folded(changes.reverse());
    this.#changeTo(state, false);
    this.#sinceWhole = changes.length;
    return state;
  }

  async save(state: ProjectState): Promise<void> {
    const change = this.#changeTo(state, this.#sinceWhole >= WHOLE_EVERY);
    if (change.fields.length === 0 && !change.list) return void (await this.#written);
    this.#sinceWhole = change.whole ? 0 : this.#sinceWhole + 1;
    await this.append(TOPICS.change, change);
  }

  /** Entries are written in order, and none after one that failed. */
  async append(topic: string, value: object): Promise<void> {
    const data: JsonObject = JSON.parse(JSON.stringify(value));
    this.#written = this.#written.then(() =>
      this.sessions.submit(this.session, async ({ heldBy }) => {
        if (this.isLost && (heldBy || this.isLost()))
          throw new PerdureError("unavailable", "This process no longer runs the project.");
        return { annotation: { topic, data }, history: [] };
      }),
    );
    await this.#written;
  }

  #changeTo(state: ProjectState, whole: boolean): Change {
    const [oldFields, oldList] = whole ? [new Map<string, string>(), Buffer.alloc(0)] : [this.#fields, this.#list];
    [this.#fields, this.#list] = [fieldsOf(state), Buffer.from(state.list ?? "", "base64")];
    const names = new Set([...oldFields.keys(), ...this.#fields.keys()]);
    const changed = [...names].filter((name) => oldFields.get(name) !== this.#fields.get(name));
    const fields = changed.map((name): [string, unknown] => [name, JSON.parse(this.#fields.get(name) ?? "null")]);
    return { whole, fields, list: splice(oldList, this.#list) };
  }
}
