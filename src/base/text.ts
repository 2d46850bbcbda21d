/** Cuts without leaving half of a surrogate pair, which providers reject. */
export function head(text: string, length: number): string {
  const last = text.charCodeAt(length - 1);
  return text.slice(0, last >= 0xd800 && last <= 0xdbff ? length - 1 : Math.max(0, length));
}

export function tail(text: string, length: number): string {
  const start = Math.max(0, text.length - Math.max(0, length));
  const first = text.charCodeAt(start);
  return text.slice(first >= 0xdc00 && first <= 0xdfff ? start + 1 : start);
}

/** Keeps about `length` characters, from both ends. `hint` tells the reader where the rest is. */
export function headAndTail(text: string, length: number, hint = ""): string {
  if (text.length <= length) return text;
  const start = head(text, Math.ceil(length * 0.6));
  const end = tail(text, Math.floor(length * 0.4));
  return `${start}\n[… ${text.length - start.length - end.length} characters left out${hint} …]\n${end}`;
}

export function oneLine(text: string, length: number): string {
  const line = head(text.trimStart(), length * 4)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return line.length > length ? `${head(line, length - 1)}…` : line;
}

/** A Markdown code block that the text can't close. */
export function fenced(text: string, language = ""): string {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return `${fence}${language}\n${text}\n${fence}`;
}

export function recallHandle(seq: number): string {
  return `recall {"seq":${seq}}`;
}

/** Keeps a name or an error from being read as Markdown. */
export function escapeMarkdown(text: string): string {
  return text.replace(/[\\`*_[\]<>&#|~!]/g, "\\$&");
}
