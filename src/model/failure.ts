import type { ModelFailure } from "../session/format/content.js";

/** The provider and model that failed, to name in the error. */
export interface Origin {
  id: string;
  server?: string;
  keyName?: string;
  key?: string;
}

interface ErrorDetails {
  status: number | undefined;
  message: string;
  /** The message, the body and any codes. Proxies bury the real cause in the body. */
  text: string;
  emptyBody: boolean;
  headers: Record<string, unknown>;
}

const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join("|"), "i");

const OVERFLOW = anyOf(
  "prompt is too long",
  "exceed context limit",
  "context_length_exceeded",
  "exceeds the context window",
  "input token count.{0,80}exceeds the maximum",
  "maximum (context|prompt) length",
  "exceed_context_size_error",
  "exceeds the available context size",
  "reduce the length of the messages",
  "input is too long",
  "(greater|longer) than the (model.s )?context length",
  "exceeds the (model.s )?context length",
  "exceeded max context length",
  "context length is only",
  "longer than the maximum model length",
  "exceeded model token limit",
  "context size has been exceeded",
  "when context (the )?overflows",
);
/** One request is larger than the account may send in a minute, so no wait would help. */
const ABOVE_RATE =
  /Request too large for .{0,300}(tokens per min|TPM).{0,200}(must be reduced|reduce your message size)/is;
/** llama.cpp answers some of these with a 500. */
const BAD_SCHEMA = anyOf("JSON schema conversion failed", "Unable to generate parser", "(parse|initialize) grammar");
/** Such a refusal quotes names from the schema, and one of them may be "image" or "signature". */
const NAMES_TOOL = anyOf("input_schema", "Invalid schema for function", "function_declarations\\[");
const NO_CREDIT = anyOf(
  "insufficient_quota",
  "credit balance",
  "insufficient (balance|credits)",
  "spend_limit_(reached|exceeded)",
  "reached your (specified )?(workspace )?API usage limits",
  "billing_hard_limit_reached",
  "exceeded its monthly spending cap",
);
const BAD_KEY = anyOf(
  "api[ _]key (is )?(not valid|invalid|expired|is missing)",
  "(invalid|incorrect)[ _](x-)?api[ _-]key",
  "authentication_error",
);
const MEDIA = anyOf(
  "image",
  "\\bpdf\\b",
  "media.?type",
  "mime.?type",
  "multi-?modal",
  "\\bvision\\b",
  "\\bdocument\\b",
  "invalid_file",
  "file (type|data|part)",
);
const REASONING = anyOf(
  "signature",
  "thinking`? (or `?redacted_thinking`? )?block",
  "redacted_thinking",
  "bound to a different conversation",
  "encrypted.content",
  "reasoning_(content|details)",
  "'reasoning' item",
  "of type 'reasoning'",
);
const BAD_REQUEST = anyOf(
  "invalid_request",
  "invalid_prompt",
  "not_found_error",
  "AI_(Invalid(Prompt|Argument)|Unsupported)",
);

const MESSAGE_LENGTH = 600;
const BODY_LENGTH = 8000;
const LONGEST_WAIT_MS = 24 * 60 * 60 * 1000;

function fields(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>) : {};
}

function textIn(value: unknown): string {
  return typeof value === "string" ? value.trim() : "";
}

/** Errors come thrown or as stream parts, as `Error`s or as a provider's JSON, nested in `error` or `cause`. */
function evidenceOf(error: unknown): ErrorDetails {
  const layers: Record<string, unknown>[] = [];
  for (let at = error; at && layers.length < 5; at = fields(at).error ?? fields(at).cause ?? fields(at).response) {
    layers.push(typeof at === "string" ? { message: at } : fields(at));
  }
  const { responseBody, responseHeaders } = fields(error);
  const body = textIn(responseBody).slice(0, BODY_LENGTH);
  const said = layers.flatMap((layer) => [textIn(layer.message), textIn(fields(layer.metadata).raw)]);
  // A package that can't parse the body reports only the status line.
  const opening = JSON.stringify(said[0] ?? "")
    .slice(1, -1)
    .slice(0, 20);
  const parsed = opening !== "" && body.includes(opening);
  if (!parsed && !body.startsWith("<")) said.push(body);
  const message = said.reduce((all, next) => (all.includes(next) ? all : all ? `${all}: ${next}` : next), "");
  const codes = layers.flatMap((layer) => [layer.name, layer.type, layer.code].map(textIn));
  return {
    status: layers
      .flatMap((layer) => [layer.statusCode, layer.status, layer.code])
      .find((value): value is number => typeof value === "number" && value >= 400 && value < 600),
    message,
    text: [message.slice(0, BODY_LENGTH), body, ...codes].join("\n"),
    emptyBody: typeof responseBody === "string" && body === "",
    headers: fields(responseHeaders),
  };
}

function kindOf({ status, text, emptyBody }: ErrorDetails, sentMedia: boolean): ModelFailure["kind"] {
  if (status === 401 || status === 402 || NO_CREDIT.test(text)) return "auth";
  if (ABOVE_RATE.test(text)) return "overflow";
  if (status === 429 || status === 408 || status === 409) return "transient";
  if (OVERFLOW.test(text)) return "overflow";
  if (status === 403 || BAD_KEY.test(text)) return "auth";
  if (BAD_SCHEMA.test(text) || (status === 400 && NAMES_TOOL.test(text))) return "rejected";
  // Files are nearly all of a request's bytes, and a summary would lose text for nothing.
  if (sentMedia && (status === 413 || (MEDIA.test(text) && (status === undefined || status <= 500)))) return "media";
  if (status === 413 || (status === 400 && emptyBody)) return "overflow";
  if (status === undefined ? !BAD_REQUEST.test(text) : status >= 500) return "transient";
  return REASONING.test(text) ? "reasoning" : "rejected";
}

function retryAfterMs({ headers, text }: ErrorDetails): number | undefined {
  const number = (value: string): number => (value === "" ? Number.NaN : Number(value));
  const header = textIn(headers["retry-after"]);
  const wait = [
    number(textIn(headers["retry-after-ms"])),
    number(header) * 1000,
    Date.parse(header) - Date.now(),
    // Gemini gives the retry delay in the body, not in a header.
    number(/"retryDelay":\s*"([\d.]+)s"/.exec(text)?.[1] ?? "") * 1000,
  ].find(Number.isFinite);
  return wait === undefined ? undefined : Math.min(Math.max(0, Math.ceil(wait)), LONGEST_WAIT_MS);
}

/** Servers quote the key that they refuse. A short one is a stand-in for a server that checks none. */
function withoutKeys(text: string, key = ""): string {
  const hidden = key.length >= 6 ? text.replaceAll(key, "[key]") : text;
  return hidden
    .replace(/\b(sk-|AIza)[\w*-]{16,}/g, "[key]")
    .replace(/(Bearer |[?&](api[_-]?)?key=)[\w.~+/=-]{8,}/gi, "$1[key]");
}

function adviceFor(kind: ModelFailure["kind"], { status, text }: ErrorDetails, { server, keyName }: Origin): string {
  if (text.includes("anthropic-workspace-id")) return " Set ANTHROPIC_WORKSPACE_ID to the workspace's id.";
  if (kind === "auth" && NO_CREDIT.test(text))
    return " The account has no credit left, or has reached its spending limit.";
  if (kind === "auth") return ` Check ${keyName ?? "the key"} and the account's credit.`;
  if (kind === "rejected" && status === 404) return " Check the model's name and the server's address.";
  const unreachable =
    server !== undefined && status === undefined && /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|Cannot connect/.test(text);
  return unreachable ? ` Check that ${server} is up and can be reached.` : "";
}

/** Whether a server took the request, though it then refused it or dropped the connection. */
export function reachedServer(error: unknown): boolean {
  const { status, text } = evidenceOf(error);
  return status !== undefined || /ECONNRESET|EPIPE|UND_ERR_(SOCKET|HEADERS_TIMEOUT)/.test(text);
}

const PASSING = anyOf(
  "overload|rate.?limit|time[d -]*out|unavailable|try again|temporar",
  "connect|socket|network|fetch|terminated|ECONN|ENOTFOUND|EAI_AGAIN|EPIPE|\\b(429|5\\d\\d)\\b",
);

/** Whether a model object's own code threw this, as a guardrail in its middleware does, with no sign of a provider. */
export function isGuardrail(error: unknown): boolean {
  const { cause, code, isRetryable } = fields(error);
  const { status, text } = evidenceOf(error);
  const isSystemError = typeof code === "string" && /^(E[A-Z]|UND_)/.test(code);
  const isMarked = [status, cause, isRetryable].some((mark) => mark !== undefined);
  return !isSystemError && !isMarked && !/^AI_/m.test(text) && !PASSING.test(text);
}

/** Says what kind of failure an error from a provider is. `sentMedia` is whether the request held an image or a file. */
export function classify(error: unknown, origin: Origin, sentMedia: boolean): ModelFailure {
  const evidence = evidenceOf(error);
  const kind = kindOf(evidence, sentMedia);
  const detail = withoutKeys(evidence.message, origin.key)
    .slice(0, MESSAGE_LENGTH)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .replace(/\.$/, "");
  const what = evidence.status === undefined ? "failed" : `answered ${evidence.status}`;
  const message = `The model ${origin.id} ${what}: ${detail || "no reason given"}.${adviceFor(kind, evidence, origin)}`;
  const wait = kind === "transient" ? retryAfterMs(evidence) : undefined;
  return { kind, message: message.toWellFormed(), ...(wait !== undefined && { retryAfterMs: wait }) };
}
