import { isUtf8 } from "node:buffer";
import { PerdureError } from "../../base/errors.js";
import { decodeText, isBinary, withoutUtf16 } from "../../config/text-file.js";

const NEWLINE = 0x0a;

/** One line is too little to guess an encoding from. */
function decodeLine(bytes: Buffer): string {
  return decodeText(bytes, isUtf8(bytes) ? "utf-8" : "windows-1252");
}

/** Each line as soon as it is whole, however the text was saved. */
export async function* linesOf(chunks: AsyncIterable<Buffer>, mostBytes: number): AsyncGenerator<string> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of withoutUtf16(chunks)) {
    if (isBinary(chunk)) throw new PerdureError("invalid", "Standard input is not text.");
    rest = Buffer.concat([rest, chunk]);
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      yield decodeLine(rest.subarray(0, end)).replace(/\r$/, "");
      rest = rest.subarray(end + 1);
    }
    if (rest.length > mostBytes) {
      throw new PerdureError("limit", `A line is longer than the limit of ${mostBytes} bytes (limits.messageBytes).`);
    }
  }
  if (rest.length > 0) yield decodeLine(rest);
}
