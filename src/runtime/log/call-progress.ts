import { stripVTControlCharacters } from "node:util";
import type { ProgressItem } from "../../api/views.js";
import { secretValues } from "../../config/secrets.js";
import { type Mask, unfinishedSecretAt } from "../../session/format/mask.js";
import type { Uses } from "../services.js";

const TICK_MS = 250;
/** With no new output, progress is sent at every fourth tick. */
const QUIET_TICKS = 4;
const LINES = 10;
const LINE_LENGTH = 200;
/** The longest secret is a private key. Twice its length is kept, so that one at the cut is never shown in part. */
const LONGEST_SECRET = 16_500;
const KEPT_BYTES = 2 * LONGEST_SECRET;
const NOTHING = Buffer.alloc(0);

/** The end of an output that is still being written. `isCut` says that its start is missing. */
export function lastLines(written: string, isCut: boolean, secrets: readonly string[], mask: Mask): string {
  const text = stripVTControlCharacters(written).replace(/\uFFFD$/, "");
  const whole = mask(text);
  const end = unfinishedSecretAt(text, secrets);
  const head = mask(text.slice(0, end));
  // The end of one secret can look like the start of another. A key in the making is masked as far as it has come.
  const safe = whole.startsWith(head) ? head : whole;
  const lines = safe
    .slice(isCut ? mask(text.slice(0, LONGEST_SECRET)).length : 0)
    .trimEnd()
    .split(/\r*\n/);
  return lines
    .slice(-LINES)
    .map((line) =>
      line
        .slice(line.lastIndexOf("\r") + 1)
        .slice(-LINE_LENGTH)
        .toWellFormed(),
    )
    .join("\n");
}

/** Tells followers how a call is going while `work` runs. `work` passes on whatever output the call has. */
export async function withProgress<T>(
  { live, settings, mask }: Uses<"live" | "settings" | "mask">,
  session: string,
  call: string | null,
  work: (onOutput: (chunk: Buffer) => void) => Promise<T>,
): Promise<T> {
  const began = performance.now();
  let tail = NOTHING;
  let written = 0;
  let shown = { written, output: "" };
  let ticks = 0;
  const timer = setInterval(() => {
    ticks++;
    if (!live.relayProgress && !live.wantsProgress(session)) return;
    const isNew = written > shown.written;
    if (!isNew && ticks % QUIET_TICKS !== 0) return;
    if (isNew)
      shown = { written, output: lastLines(tail.toString(), written > tail.length, secretValues(settings), mask) };
    const elapsedMs = Math.round(performance.now() - began);
    const progress: ProgressItem = { type: "progress", call, elapsedMs, ...(shown.output && { output: shown.output }) };
    live.progress(session, progress);
    live.relayProgress?.(session, progress);
  }, TICK_MS).unref();
  try {
    return await work((chunk) => {
      written += chunk.length;
      tail = Buffer.concat([tail, chunk]).subarray(-KEPT_BYTES);
    });
  } finally {
    clearInterval(timer);
  }
}
