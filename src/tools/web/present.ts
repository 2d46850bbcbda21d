import { basename } from "node:path";
import { decodeText, formatOf, isBinary } from "../../config/text-file.js";
import { failure } from "../define.js";
import { imageTypeOf } from "../files/media-type.js";
import { sizeOf } from "../text.js";
import type { ToolResult } from "../tool.js";
import type { Page } from "./download.js";

const DEEPEST = 100;

export async function present(page: Page): Promise<ToolResult> {
  const { url, body, status, truncated } = page;
  const type = page.contentType.split(";")[0]?.trim().toLowerCase() ?? "";
  const isError = status >= 400;
  const mediaType = imageTypeOf(body);
  if (mediaType && !truncated && !isError) {
    const media = [{ name: basename(url.pathname) || "image", mediaType, bytes: body }];
    return { output: `${url} is an image (${mediaType}, ${sizeOf(body.length)}).`, media };
  }
  if (mediaType || type === "application/pdf" || isBinary(body)) {
    return failure(
      `${url} (HTTP ${status}) is not text but ${type || "binary data"}. Download it with a shell command.`,
    );
  }
  const text = decode(page);
  const isHtml = type.includes("html") || (type === "" && /^\s*<(!doctype html|html)/i.test(text));
  const lines = [
    ...(isError ? [`[HTTP ${status} from ${url}]`] : []),
    ...(page.redirected ? [`[Redirected to ${url}]`] : []),
    isHtml ? await textOfHtml(text, url) : text,
    ...(truncated ? [`[Cut at ${sizeOf(body.length)}, the limit for one page.]`] : []),
  ];
  return { output: lines.join("\n"), isError };
}

/** A declared charset counts, unless there is a byte order mark. Latin-1 is often a server's default, so it does not. */
function decode({ body, contentType }: Page): string {
  const { encoding, bom } = formatOf(body);
  const declared = `${contentType} ${/<meta[^>]*charset[^>]*>/i.exec(body.toString("latin1", 0, 2048))?.[0] ?? ""}`;
  try {
    const decoder = new TextDecoder(/charset=["']?([\w-]+)/i.exec(declared)?.[1] ?? encoding);
    if (!bom && decoder.encoding !== "windows-1252") return decoder.decode(body);
  } catch {
    // The page names a charset that does not exist.
  }
  return decodeText(body, encoding);
}

/**
 * Old pages leave thousands of tags open. Parsing them takes time in the square of the depth, and converting them takes
 * stack, so a page is cut wherever it gets too deep.
 */
async function shallowPieces(html: string): Promise<string[]> {
  const { Parser } = await import("htmlparser2");
  const pieces: string[] = [];
  for (let rest = html; rest !== ""; ) {
    let depth = 0;
    let end = rest.length;
    const parser = new Parser({
      onopentagname(): void {
        if (++depth <= DEEPEST) return;
        end = Math.min(end, parser.startIndex);
        parser.pause();
      },
      onclosetag: (): void => void depth--,
    });
    parser.write(rest);
    pieces.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  return pieces;
}

async function textOfHtml(html: string, base: URL): Promise<string> {
  const { compile } = await import("html-to-text");
  const absolute = (href: string): string => (URL.canParse(href, base.href) ? new URL(href, base).href : href);
  const convert = compile({
    wordwrap: false,
    limits: { maxInputLength: html.length + 1 },
    selectors: [
      ...["img", "svg", "script", "style", "noscript", "template"].map((selector) => ({ selector, format: "skip" })),
      ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
      { selector: "a", options: { hideLinkHrefIfSameAsText: true, pathRewrite: absolute } },
      { selector: 'a[href^="#"]', format: "inline" },
      { selector: "tr", format: "block", options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
      ...["td", "th"].map((selector) => ({
        selector,
        format: "inlineSurround",
        options: { prefix: "", suffix: " | " },
      })),
    ],
  });
  return (await shallowPieces(html))
    .map((piece) => convert(piece))
    .filter(Boolean)
    .join("\n");
}
