import { secretValues } from "../config/secrets.js";
import type { Settings } from "../config/settings.js";
import { createMasker } from "../session/format/mask.js";

const LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
type Level = Exclude<(typeof LEVELS)[number], "silent">;
type Log = (message: string, fields?: Readonly<Record<string, unknown>>) => void;
export type Logger = Record<Level, Log>;

/** Writes one JSON object a line, by default to stderr, with secrets masked. */
export function createLogger(
  settings: Settings,
  write: (line: string) => void = (line) => process.stderr.write(line),
): Logger {
  const mask = createMasker(secretValues(settings));
  const masked = (_key: string, value: unknown): unknown => (typeof value === "string" ? mask(value) : value);
  const at =
    (level: Level): Log =>
    (msg, fields) => {
      if (LEVELS.indexOf(level) < LEVELS.indexOf(settings.logLevel)) return;
      write(`${JSON.stringify({ time: new Date().toISOString(), level, msg, ...fields }, masked)}\n`);
    };
  return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}
