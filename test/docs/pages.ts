import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { marked, type Token, type Tokens } from "marked";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const manual = readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" }).filter((name) =>
  name.endsWith(".md"),
);
export const PAGES = ["README.md", "CONTRIBUTING.md", ...manual.map((name) => `docs/${name}`)];

export const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

const lexed = new Map<string, Token[]>();

/** Every token of a page, the nested ones too. */
export function tokensOf(page: string): Token[] {
  if (!lexed.has(page)) {
    const tokens: Token[] = [];
    marked.walkTokens(marked.lexer(read(page)), (token) => void tokens.push(token));
    lexed.set(page, tokens);
  }
  return lexed.get(page)!;
}

export function blocksOf(page: string, ...languages: string[]): Tokens.Code[] {
  return tokensOf(page).filter(
    (token): token is Tokens.Code => token.type === "code" && languages.includes(token.lang ?? ""),
  );
}

export function spansOf(page: string): string[] {
  return tokensOf(page).flatMap((token) => (token.type === "codespan" ? [token.text] : []));
}
