import { codeOf, messageOf, PerdureError } from "../../base/errors.js";
import { damaged } from "../errors.js";

/** Without the user, password and options. */
export function placeOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  return parsed ? `PostgreSQL at ${parsed.host}${parsed.pathname}` : "PostgreSQL";
}

/** The server rolled the transaction back in favour of another. */
export function lostRace(error: unknown): boolean {
  return error instanceof Error && /^40(001|P01)$/.test(codeOf(error.cause) ?? "");
}

/** Whatever the driver threw, as an error for people. */
export function explain(error: unknown, place: string): PerdureError {
  if (error instanceof PerdureError) return error;
  const code = codeOf(error) ?? "";
  const reason = messageOf(error) || code;
  const options = { cause: error };
  if (code === "53100") return new PerdureError("disk_full", `The disk of ${place} is full. Free some space.`, options);
  if (/^XX00[12]$/.test(code)) return damaged(place, error);
  if (/^54\d{3}$/.test(code)) return new PerdureError("limit", `A name or key is too long for ${place}.`, options);
  if (/^(28...|3D000|42501)$/.test(code)) {
    return new PerdureError("unavailable", `${place} refused: ${reason}. Check PERDURE_DATABASE_URL.`, options);
  }
  if (/^(22|23|42)...$/.test(code))
    return new PerdureError("failed", `${place} refused a statement: ${reason}`, options);
  return new PerdureError("unavailable", `Can't reach ${place} (${reason}). Try again in a moment.`, options);
}
