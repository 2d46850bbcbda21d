import { onTestFinished, vi } from "vitest";
import type { Sessions } from "../../src/api/sessions.js";
import { eventStream, type Protocol, type WireReply } from "./provider-wire.js";
import { type TestRuntimeOptions, testRuntime } from "./runtime.js";
import { type Answer, type Seen, strictProvider } from "./strict-provider.js";

export interface OddReply extends WireReply {
  /** Any other word is sent as it is. `cut` closes the stream before its ending, and `reset` drops the connection. */
  ending?: "length" | "refusal" | "cut" | "reset" | (string & {});
}

const WORDS: Record<string, Record<Protocol, string>> = {
  length: { anthropic: "max_tokens", openai: "max_output_tokens", google: "MAX_TOKENS", chat: "length" },
  refusal: { anthropic: "refusal", openai: "content_filter", google: "SAFETY", chat: "content_filter" },
};
const STOP_DETAILS = '"stop_details":{"type":"refusal","category":"cyber","explanation":"It could do harm."}';

function endedWith(protocol: Protocol, stream: string, ending: string) {
  if (ending === "cut" || ending === "reset") {
    const events = stream.replace(',"finishReason":"STOP"', "").split(/(?<=\n\n)/);
    return events
      .filter((event) => !/message_delta|message_stop|response\.completed|finish_reason/.test(event))
      .join("");
  }
  const word = WORDS[ending]?.[protocol] ?? ending;
  return stream
    .replace(/"stop_reason":"\w+"/, `"stop_reason":"${word}"${ending === "refusal" ? `,${STOP_DETAILS}` : ""}`)
    .replace(/"(finishReason|finish_reason)":"\w+"/, `"$1":"${word}"`)
    .replace('completed","response":{', `incomplete","response":{"incomplete_details":{"reason":"${word}"},`);
}

function answerOf(protocol: Protocol, { ending, ...reply }: OddReply): Answer {
  if (ending === undefined) return reply;
  const stream = endedWith(protocol, eventStream(protocol, reply), ending);
  return (response) => (ending === "reset" ? response.write(stream, () => response.destroy()) : response.end(stream));
}

export const OVERLOADED = { status: 529, error: { type: "overloaded_error", message: "Overloaded" } };

/** What every provider refuses in a history. */
function historyFault({ body, raw }: Seen) {
  const messages: { role?: string; content?: unknown[]; parts?: unknown[]; tool_calls?: [] }[] =
    body.messages ?? body.contents ?? body.input;
  const count = (pattern: RegExp) => raw.match(pattern)?.length ?? 0;
  const calls = count(/"type":"(tool_use|function_call)"|"functionCall":|"arguments":"[^"]/g) ? 1 : 0;
  const results = count(/"type":"(tool_result|function_call_output)"|"functionResponse":|"role":"tool"/g) ? 1 : 0;
  if (["assistant", "model"].includes(messages.at(-1)?.role ?? "")) return "it ends with the model's message";
  if (messages.some((each) => (each.content ?? each.parts)?.length === 0 && !each.tool_calls)) return "empty message";
  return calls === results ? undefined : "a call has no result";
}

export type OddScript = (seen: Seen, index: number) => OddReply | { status: number; error: object };

/** A runtime whose models all call one loopback server, through their providers' own packages. */
export async function oddRuntime(script: OddScript, options: TestRuntimeOptions = {}) {
  const faults: string[] = [];
  const provider = await strictProvider((seen) => {
    const fault = historyFault(seen);
    if (fault) faults.push(fault);
    const given = fault ? { status: 400, error: { message: fault } } : script(seen, provider.requests.length - 1);
    return "status" in given ? given : answerOf(seen.protocol, given);
  });
  const settings = { ...provider.settings, contextWindow: 100_000, tools: [], ...options.settings };
  const runtime = await testRuntime(undefined, { ...options, settings });
  return { runtime, requests: provider.requests, faults };
}

/** Call it before a runtime opens. The function that it returns makes a session's waits for a provider pass at once. */
export function movableClock() {
  const realNow = Date.now;
  let ahead = 0;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => realNow() + ahead);
  onTestFinished(() => clock.mockRestore());
  return function skipWaits(sessions: Sessions, id: string) {
    const stop = new AbortController();
    const following = (async () => {
      for await (const item of sessions.follow(id, { after: 0, signal: stop.signal })) {
        if (item.type !== "retry_scheduled") continue;
        ahead += Math.max(0, item.retryAt - Date.now());
        // Any entry makes a resting session look at the clock.
        await sessions.update(id, { name: `${id.slice(-12)} ${item.seq}` });
      }
    })();
    return async () => {
      stop.abort();
      await following;
    };
  };
}
