import { messageOf, PerdureError } from "../base/errors.js";
import type { Limits } from "../config/settings.js";
import { decodeText } from "../config/text-file.js";
import type { Exchange } from "./env.js";

type SizeLimit = "requestBytes" | "messageBytes";

/** Stops reading at the limit. A declared length past it is refused before the first byte. */
export function readBytes(c: Exchange, limits: Limits, limit: SizeLimit): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const incoming = c.env.body();
    const most = limits[limit];
    const chunks: Buffer[] = [];
    let size = 0;
    const refuse = (): void => {
      incoming.off("data", take);
      chunks.length = 0;
      reject(new PerdureError("limit", `The request body is over the limit of ${most} bytes (limits.${limit}).`));
    };
    const take = (chunk: Buffer): void => {
      size += chunk.length;
      if (size > most) refuse();
      else chunks.push(chunk);
    };
    const cutOff = (): void => reject(new PerdureError("invalid", "The request body was cut off."));
    if (Number(c.req.header("content-length")) > most) refuse();
    else if (incoming.destroyed) cutOff();
    else {
      incoming.on("data", take).on("error", cutOff);
      incoming.on("end", () => resolve(Buffer.concat(chunks.splice(0))));
    }
  });
}

/** Counts brackets and commas in the text, so that nothing ever parses a value that is too deep or has too many parts. */
function checkShape(json: string, { jsonDepth, jsonValues }: Limits): void {
  let depth = 0;
  let values = 1;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const char = json[at];
    if (inString) {
      if (char === "\\") at++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === "]" || char === "}") depth--;
    else if (char === "[" || char === "{" || char === ",") {
      if (char !== "," && ++depth > jsonDepth)
        throw new PerdureError("limit", `The JSON is nested past the limit of ${jsonDepth} (limits.jsonDepth).`);
      if (++values > jsonValues)
        throw new PerdureError(
          "limit",
          `The JSON has more values than the limit of ${jsonValues} (limits.jsonValues).`,
        );
    }
  }
}

/** The body's text, within the limits on size and nesting. */
export async function readJsonText(c: Exchange, limits: Limits): Promise<string> {
  // Windows PowerShell sends Latin-1 and UTF-16, so a body is read as a user's file is.
  const text = decodeText(await readBytes(c, limits, "requestBytes"));
  checkShape(text, limits);
  return text;
}

/** No body is `{}`. The content type is not looked at, since `curl -d` sends a wrong one. */
export async function readJson(c: Exchange, limits: Limits): Promise<unknown> {
  return parseJson(await readJsonText(c, limits));
}

export function parseJson(text: string): unknown {
  try {
    return text.trim() === "" ? {} : JSON.parse(text);
  } catch (error) {
    throw new PerdureError("invalid", `The request body is not JSON: ${messageOf(error)}`);
  }
}
