import { head } from "../../base/text.js";
import { count, pageSize } from "../text.js";

export interface PageRequest {
  /** The first line, counted from 1. */
  offset: number;
  limit: number;
  room: number;
}

/** Numbered lines that fit the room, and how to get the next ones. */
export async function pageOf(chunks: AsyncIterable<string> | Iterable<string>, request: PageRequest): Promise<string> {
  const size = pageSize(request.room);
  const shown: string[] = [];
  let used = 0;
  const take = (number: number, line: string, length: number): boolean => {
    if (shown.length >= request.limit || (shown.length > 0 && used + length + 10 > size)) return false;
    const text = head(line, size - 10);
    const rest =
      length > text.length ? ` [… ${length - text.length} more characters; grep or shell can reach them]` : "";
    shown.push(`${number}\t${text.replace(/\r$/, "")}${rest}`);
    used += text.length + String(number).length + 2;
    return true;
  };

  let number = 1;
  let line = "";
  let length = 0;
  const more = (): string => `${shown.join("\n")}\n[More follows. Go on with offset ${number}.]`;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      const newline = chunk.indexOf("\n", at);
      const end = newline < 0 ? chunk.length : newline;
      if (number >= request.offset && line.length < size) line += chunk.slice(at, Math.min(end, at + size));
      length += end - at;
      at = end + 1;
      if (newline < 0) break;
      if (number >= request.offset && !take(number, line, length)) return more();
      number++;
      line = "";
      length = 0;
    }
  }
  if (length > 0 && number >= request.offset && !take(number, line, length)) return more();
  const total = length > 0 ? number : number - 1;
  if (shown.length > 0) return shown.join("\n");
  return total === 0
    ? "[Empty.]"
    : `[Offset ${request.offset} is past the end: there are only ${count(total, "line")}.]`;
}
