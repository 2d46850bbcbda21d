import type { Frame } from "../event-stream.js";
import type { ErrorBody } from "./errors.js";
import {
  itemId,
  type MessageItem,
  messageItem,
  type OutputItem,
  type Progress,
  type ResponseObject,
} from "./response-object.js";

/** Writes a response's progress as the events of OpenAI's stream. */
export class ResponseEvents {
  #response = "";
  #sequence = 0;
  #index = 0;
  #kept = 0;
  /** Dropped messages too, since a client finds items by their place in the stream. */
  readonly #streamed: OutputItem[] = [];
  /** The text of the message that is being written. */
  #text: string | undefined;

  async *frames(progress: AsyncIterable<Progress>): AsyncGenerator<Frame> {
    for await (const step of progress) {
      if (step.type === "text") yield* this.#write(step.text);
      else if (step.type === "dropped") yield* this.#drop();
      else if (step.type === "item") yield* this.#item(step.item);
      else yield* this.#state(step.response);
    }
  }

  /** The event has the error's fields itself. The official clients throw only when it also has `error`. */
  failure({ error }: ErrorBody): Frame {
    return this.#frame("error", { code: error.code, message: error.message, param: error.param, error });
  }

  #frame(type: string, data: object): Frame {
    return { event: type, data: JSON.stringify({ type, sequence_number: this.#sequence++, ...data }) };
  }

  #message(text: string): MessageItem {
    return messageItem(itemId("msg", this.#response, this.#kept), text);
  }

  #ofItem(event: string, item: OutputItem): Frame {
    if (event === "done") this.#streamed.push(item);
    return this.#frame(`response.output_item.${event}`, { output_index: this.#index, item });
  }

  #ofText(event: string, data: object): Frame {
    const where = { item_id: this.#message("").id, output_index: this.#index, content_index: 0 };
    return this.#frame(`response.${event}`, { ...where, ...data });
  }

  *#state(response: ResponseObject): Generator<Frame> {
    const isFirst = this.#response === "";
    this.#response = response.id;
    if (response.status === "in_progress") {
      if (isFirst) yield this.#frame("response.created", { response });
      yield this.#frame("response.in_progress", { response: { ...response, output: this.#streamed } });
      return;
    }
    yield* this.#drop();
    // The stream has no event for a cancelled response.
    yield this.#frame(`response.${response.status === "cancelled" ? "incomplete" : response.status}`, { response });
  }

  *#write(delta: string): Generator<Frame> {
    if (this.#text === undefined) {
      const empty = this.#message("");
      yield this.#ofItem("added", { ...empty, status: "in_progress", content: [] });
      yield this.#ofText("content_part.added", { part: empty.content[0] });
    }
    this.#text = (this.#text ?? "") + delta;
    if (delta !== "") yield this.#ofText("output_text.delta", { delta, logprobs: [] });
  }

  *#closeMessage(item: MessageItem): Generator<Frame> {
    const [part] = item.content;
    yield this.#ofText("output_text.done", { text: part?.text, logprobs: [] });
    yield this.#ofText("content_part.done", { part });
    yield this.#ofItem("done", item);
    this.#text = undefined;
  }

  *#drop(): Generator<Frame> {
    if (this.#text === undefined) return;
    yield* this.#closeMessage({ ...this.#message(this.#text), status: "incomplete" });
    this.#index++;
  }

  *#item(item: OutputItem): Generator<Frame> {
    if (item.type === "message") {
      const whole = item.content[0]?.text ?? "";
      const sent = this.#text ?? "";
      yield* this.#write(whole.startsWith(sent) ? whole.slice(sent.length) : "");
      yield* this.#closeMessage(item);
    } else {
      yield* this.#drop();
      yield* this.#call(item);
    }
    this.#index++;
    this.#kept++;
  }

  *#call(item: Exclude<OutputItem, MessageItem>): Generator<Frame> {
    if (item.type === "function_call") {
      const where = { item_id: item.id, output_index: this.#index };
      yield this.#ofItem("added", { ...item, arguments: "", status: "in_progress" });
      yield this.#frame("response.function_call_arguments.delta", { ...where, delta: item.arguments });
      yield this.#frame("response.function_call_arguments.done", {
        ...where,
        name: item.name,
        arguments: item.arguments,
      });
    } else yield this.#ofItem("added", item);
    yield this.#ofItem("done", item);
  }
}
