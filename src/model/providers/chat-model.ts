import type { LanguageModelV3, LanguageModelV3StreamPart, LanguageModelV3StreamResult } from "@ai-sdk/provider";
import { messageOf } from "../../base/errors.js";
import { tryParseJson } from "../../base/json.js";
import type { Post, Posting, ResponseHead } from "../../base/network/post.js";
import type { Endpoint } from "../families.js";
import { ChatRequests } from "./chat-request.js";
import { ChatStream } from "./chat-stream.js";

const LONGEST_REFUSAL = 1 << 20;

/** With the fields that the AI SDK's packages give their errors, which `classify` reads. */
function refusal({ status, statusText, headers }: ResponseHead, pieces: Uint8Array[]): Error {
  const responseBody = Buffer.concat(pieces).toString();
  const said: unknown = Object(tryParseJson(responseBody)).error?.message;
  const details = { statusCode: status, responseHeaders: headers, responseBody };
  return Object.assign(new Error(typeof said === "string" ? said : statusText), details);
}

/** Resolves when a reply begins, and rejects when the server refuses or can't be reached. */
function streamed(
  post: Post,
  url: URL,
  posting: Posting,
  requests: ChatRequests,
): Promise<LanguageModelV3StreamResult> {
  let parts: ReadableStreamDefaultController<LanguageModelV3StreamPart> | undefined;
  const stream = new ReadableStream<LanguageModelV3StreamPart>({
    start(controller): void {
      parts = controller;
    },
    cancel(): void {
      parts = undefined;
    },
  });
  const reply = new ChatStream((part) => parts?.enqueue(part), requests.useField);
  return new Promise((resolve, reject) => {
    let head: ResponseHead | undefined;
    const refused: Uint8Array[] = [];
    let refusedBytes = 0;
    const keep = (bytes: Uint8Array): void => {
      refused.push(bytes);
      refusedBytes += bytes.length;
      if (refusedBytes > LONGEST_REFUSAL) throw new RangeError("The refusal is too long to read.");
    };
    const fail = (cause: unknown): void => {
      if (!head) reject(new Error(`Cannot connect to API: ${messageOf(cause)}`, { cause }));
      else if (head.status >= 300) reject(refusal(head, refused));
      else parts?.enqueue({ type: "error", error: cause });
    };
    post(url, posting, (given) => {
      head = given;
      if (head.status >= 300) return keep;
      resolve({ stream, response: { headers: head.headers } });
      return (bytes) => reply.write(bytes);
    })
      .then(() => (head && head.status < 300 ? reply.end() : fail(undefined)))
      .catch(fail)
      .finally(() => parts?.close());
  });
}

/**
 * A model behind Chat Completions. The AI SDK's package for it fails a whole reply for one odd field, and its streams and
 * schemas were a third of a gateway's processor time.
 */
export function chatModel({ family, modelId, baseUrl, key, headers: own }: Endpoint, post: Post): LanguageModelV3 {
  const url = new URL(baseUrl);
  url.pathname = `${url.pathname.replace(/\/$/, "")}/chat/completions`;
  const fields = new Headers({ "content-type": "application/json", accept: "*/*", "user-agent": "perdure" });
  if (key) fields.set("authorization", `Bearer ${key.value}`);
  for (const [name, value] of Object.entries(own ?? {})) fields.set(name, value);
  const headers = Object.fromEntries(fields);
  const requests = new ChatRequests(modelId, family === "ollama" ? "reasoning" : "reasoning_content");
  return {
    specificationVersion: "v3",
    provider: `${family}.chat`,
    modelId,
    supportedUrls: {},
    doGenerate: () => Promise.reject(new Error("Perdure only streams.")),
    doStream: async (call) =>
      streamed(post, url, { headers, body: requests.bodyOf(call), signal: call.abortSignal }, requests),
  };
}
