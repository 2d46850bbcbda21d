import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3StreamPart,
  SharedV3Warning,
} from "@ai-sdk/provider";
import type { Sampling } from "../api/completion.js";
import { merged } from "../base/merged.js";
import { LONGEST_TIMER_MS } from "../base/wait.js";
import type { ModelRequest } from "./model.js";
import type { ReplyBuilder } from "./reply-builder.js";
import { onBytes } from "./transport.js";

export type FinishPart = Extract<LanguageModelV3StreamPart, { type: "finish" }>;

export type StreamEnd =
  | { kind: "finished"; finish: FinishPart }
  /** `opened` is whether the server had begun a stream. */
  | { kind: "error"; error: unknown; opened: boolean }
  | { kind: "cut" }
  | { kind: "stalled" }
  | { kind: "aborted" };

const WEB_PAGE: StreamEnd = { kind: "error", error: "its address answers with a web page", opened: false };

function endingOf(finish: FinishPart): StreamEnd {
  const { unified, raw } = finish.finishReason;
  // Provider packages make up a finish, with no reason, when the connection closes early.
  return unified === "other" && raw === undefined ? { kind: "cut" } : { kind: "finished", finish };
}

/** Sampling settings that a caller sets on purpose. Provider packages drop an unsupported one with only a warning. */
const CHOSEN = ["temperature", "topP", "stopSequences", "seed", "presencePenalty", "frequencyPenalty"] as const;

function droppedSettings(
  call: LanguageModelV3CallOptions,
  warnings: readonly SharedV3Warning[] = [],
): (keyof Sampling)[] {
  const dropped = warnings.flatMap((warning) => (warning.type === "unsupported" ? [warning.feature] : []));
  return CHOSEN.filter((setting) => call[setting] !== undefined && dropped.includes(setting));
}

/** Streams one request into `reply`. It ends on the signal or on silence whether or not the model takes notice. */
export function attempt(
  model: LanguageModelV3,
  call: LanguageModelV3CallOptions,
  reply: ReplyBuilder,
  { signal, onDropped }: Pick<ModelRequest, "signal" | "onDropped">,
  stallMs: number,
): Promise<StreamEnd> {
  if (signal.aborted) return Promise.resolve({ kind: "aborted" });
  return new Promise((resolve) => {
    const connection = new AbortController();
    const silence = setTimeout(() => end({ kind: "stalled" }), Math.min(stallMs, LONGEST_TIMER_MS));
    const onAbort = (): void => end({ kind: "aborted" });
    const stopWatching = onBytes(connection.signal, () => ended || silence.refresh());
    let reader: ReadableStreamDefaultReader<LanguageModelV3StreamPart> | undefined;
    let ended = false;
    let isWebPage = false;

    function release(): void {
      reader?.cancel().catch(() => {});
    }

    function end(ending: StreamEnd): void {
      if (ended) return;
      ended = true;
      clearTimeout(silence);
      stopWatching();
      reply.end();
      signal.removeEventListener("abort", onAbort);
      resolve(isWebPage && (ending.kind === "cut" || ending.kind === "error") ? WEB_PAGE : ending);
      if (ending.kind !== "finished") connection.abort();
      release();
    }

    async function read(): Promise<void> {
      // A model object has a `fetch` of its own, so its pings show only as raw chunks.
      const { stream, response } = await model.doStream(
        merged(call, { includeRawChunks: true, abortSignal: connection.signal }),
      );
      reader = stream.getReader();
      if (ended) return release();
      isWebPage = response?.headers?.["content-type"]?.startsWith("text/html") ?? false;
      while (!ended) {
        silence.refresh();
        const { done, value: part } = await reader.read();
        if (ended) return;
        if (done) end({ kind: "cut" });
        else if (part.type === "finish") end(endingOf(part));
        else if (part.type === "error") end({ kind: "error", error: part.error, opened: true });
        else if (part.type === "stream-start") {
          for (const setting of droppedSettings(call, part.warnings)) onDropped?.(setting);
        } else reply.add(part);
      }
    }

    signal.addEventListener("abort", onAbort);
    read().catch((error: unknown) => end({ kind: "error", error, opened: reader !== undefined }));
  });
}
