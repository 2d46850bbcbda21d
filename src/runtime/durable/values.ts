import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Mask } from "../../session/format/mask.js";

const MOST_VALUE_BYTES = 256 * 1024;
const LONGEST_NAME = 200;
const DEEPEST = 100;

function holdsSecret(text: string, mask: Mask): boolean {
  return mask(text) !== text.toWellFormed();
}

/** A name is stored as it is, since a masked one would match nothing. */
export function checkName(name: unknown, what: string, mask: Mask): string {
  if (typeof name !== "string" || name === "" || name.length > LONGEST_NAME || /[\p{Cc}\p{Cs}]/u.test(name)) {
    throw new PerdureError("invalid", `The name of ${what} must be 1 to ${LONGEST_NAME} characters on one line.`);
  }
  if (holdsSecret(name, mask))
    throw new PerdureError("invalid", `The name of ${what} holds a secret, which is never stored.`);
  return name;
}

/** What JSON would drop or change in a value, not counting what is inside it. */
function flawOf(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (value === null || typeof value === "string" || typeof value === "boolean") return undefined;
  if (typeof value !== "object") return value === undefined ? "undefined" : `a ${typeof value}`;
  const prototype: object | null = Object.getPrototypeOf(value);
  const isPlain = Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
  return isPlain ? undefined : `an instance of ${value.constructor?.name || "a class"}`;
}

/** A value as the text to store, from which it comes back the same. `what` names it in an error. */
export function encode(value: unknown, what: string, mask: Mask): string | undefined {
  if (value === undefined) return undefined;
  const refuse = (why: string): PerdureError => new PerdureError("invalid", `${what} ${why}`);
  const secret = "holds a secret, which is never stored. Give an id in its place, and look the secret up by that.";
  const tooLarge = (): PerdureError =>
    new PerdureError(
      "limit",
      `${what} is over the limit of ${MOST_VALUE_BYTES} bytes of JSON. Keep it elsewhere, and give its id.`,
    );
  let size = 0;
  function check(part: unknown, path: string, around: readonly unknown[]): void {
    size += typeof part === "string" ? part.length + 1 : 1;
    if (size > MOST_VALUE_BYTES) throw tooLarge();
    const flaw = around.includes(part) ? "a circular reference" : flawOf(part);
    if (flaw) throw refuse(`is not JSON: ${oneLine(mask(path), 100)} is ${flaw}.`);
    // Escaping can hide a key from the search of the whole text below.
    if (typeof part === "string" && holdsSecret(part, mask)) throw refuse(secret);
    if (typeof part !== "object" || part === null) return;
    if (around.length >= DEEPEST) throw refuse(`is nested more than ${DEEPEST} deep.`);
    const inside = [...around, part];
    if (Array.isArray(part)) for (const [at, item] of part.entries()) check(item, `${path}[${at}]`, inside);
    else for (const [key, item] of Object.entries(part)) if (item !== undefined) check(item, `${path}.${key}`, inside);
  }
  check(value, "value", []);
  const json = JSON.stringify(value);
  if (Buffer.byteLength(json) > MOST_VALUE_BYTES) throw tooLarge();
  if (holdsSecret(json, mask)) throw refuse(secret);
  return json;
}

export function decode<Value>(json: string | undefined): Value {
  return (json === undefined ? undefined : JSON.parse(json)) as Value;
}
