/** A setting or variable whose value may be a credential. */
export const CREDENTIAL_NAME =
  /auth(?!or)|authoriz|token|passw|passphrase|secret|credential|cookie|username|(^|[^a-z]|api|private|access)key|client.?cert|^otp$/i;

/** Takes the login and the query out of each web address. An ssh address keeps its user, which is no secret. */
export function withoutLogins(text: string): string {
  return text
    .replace(/\b((?:https?|ftps?|socks\w*):\/\/)[^/\s]*@/gi, "$1")
    .replace(/(\bhttps?:\/\/[^\s?"']*)\?[^\s"',]*/gi, "$1");
}

const SETTING_NAME = /([\w.-]+)["']?\s*(?:=|:(?!\/\/))|^\s*"?([^\s"=]+)"?\s+["\w]/g;

/**
 * Keeps the lines of an INI, TOML or YAML file that hold no credential. Comments go too, since old tokens end up
 * there. A file with a value that could not be followed to its end gives nothing.
 */
export function withoutCredentials(text: string): string {
  if (/"""|'''|PRIVATE KEY-----\s*$/m.test(text)) return "";
  let dropsBelow = Number.POSITIVE_INFINITY;
  const lines = text.split(/\r?\n/).flatMap((whole) => {
    const line = withoutLogins(whole.replace(/(^|\s)[#;].*/, ""));
    const indent = line.search(/\S/);
    if (indent < 0 || indent > dropsBelow) return [];
    const names = [...line.matchAll(SETTING_NAME)].map(([, name, spaced]) => name ?? spaced ?? "");
    const isSecret = names.some((name) => CREDENTIAL_NAME.test(name));
    dropsBelow = isSecret ? indent : Number.POSITIVE_INFINITY;
    return isSecret ? [] : [`${line}\n`];
  });
  return lines.join("");
}
