import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { Change } from "../../src/project/journal.js";
import { ProjectState } from "../../src/project/state.js";
import { Order } from "../../src/project/status.js";
import { Entry } from "../../src/session/format/events.js";
import { Context, Header, State } from "../../src/session/format/state.js";
import { DICTIONARY } from "../../src/store/dictionary.js";
import { MIGRATIONS as POSTGRES } from "../../src/store/postgres/schema.js";
import { MIGRATIONS as SQLITE } from "../../src/store/sqlite/schema.js";
import { Manifest, VERSION } from "../../src/transfer/bundle/archive.js";
import { outline, statements } from "./outline.js";

const LOG = Object.entries({ entry: Entry, state: State, header: Header, context: Context }).flatMap(([name, schema]) =>
  outline(name, schema),
);
const ROWS = [...LOG, `dictionary: ${createHash("sha256").update(DICTIONARY).digest("hex")}`];

const FORMATS = [
  {
    name: "sqlite",
    version: SQLITE.length,
    lines: [...statements(SQLITE), ...ROWS],
    raise: "add a step to MIGRATIONS in src/store/sqlite/schema.ts",
  },
  {
    name: "postgres",
    version: POSTGRES.length,
    lines: [...statements(POSTGRES), ...ROWS],
    raise: "add a step to MIGRATIONS in src/store/postgres/schema.ts",
  },
  {
    name: "bundle",
    version: VERSION,
    lines: [...outline("manifest", Manifest), ...LOG],
    raise: "raise VERSION in src/transfer/bundle/archive.ts",
  },
  {
    name: "project",
    version: Math.max(...ProjectState.shape.version.values),
    lines: [...outline("state", ProjectState), ...outline("change", Change), ...outline("order", Order)],
    raise: "add a value to `version` in src/project/state.ts",
  },
];

/** The last version of each format that a release wrote. Raise these with each release. */
const RELEASED: Record<string, number> = { sqlite: 2, postgres: 2, bundle: 2, project: 2 };

// No snapshot matcher is used, since `vitest -u` would record a change under a released version.
test.each(FORMATS)("the $name format is as its version recorded it", ({ name, version, lines, raise }) => {
  const record = new URL(`../fixtures/formats/${name}-${version}.txt`, import.meta.url);
  const unreleased = version > (RELEASED[name] ?? 0);
  if (unreleased && process.env.RECORD_FORMATS) writeFileSync(record, `${lines.join("\n")}\n`);
  const advice = unreleased
    ? `Version ${version} is unreleased. Record it with RECORD_FORMATS=1 npm run test:fast -- stored-formats`
    : `What is stored has changed, and an older release would misread it. To make it refuse, ${raise}`;
  expect(existsSync(record), advice).toBe(true);
  expect(lines, advice).toEqual(readFileSync(record, "utf8").trimEnd().split(/\r?\n/));
});

describe("an outline", () => {
  const inner = { kind: z.enum(["a", "b"]), note: z.string().optional() };
  const of = (shape: object) => outline("x", z.object({ list: z.array(z.object(shape).nullable()) }));

  test.each(
    Object.entries({
      "a new optional field": { more: z.number().optional() },
      "a new value": { kind: z.enum(["a", "b", "c"]) },
      "a field that is now required": { note: z.string() },
      "another type": { note: z.number().optional() },
      "a new bound": { note: z.string().max(9).optional() },
      "a new default": { note: z.string().default("") },
    }),
  )("shows %s, however deep", (_, change) => {
    expect(of({ ...inner, ...change })).not.toEqual(of(inner));
  });

  test("ignores order and descriptions", () => {
    expect(of({ note: inner.note.describe("A note."), kind: z.enum(["b", "a"]) })).toEqual(of(inner));
  });
});
