import { codeOf, messageOf, PerdureError } from "../../base/errors.js";
import { UNTRUSTED_CERTIFICATE } from "../../base/network/proxies.js";
import { damaged, StoreAway } from "../errors.js";

/** Without the user, password and options. */
export function placeOf(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  return parsed ? `PostgreSQL at ${parsed.host}${parsed.pathname}` : "PostgreSQL";
}

/** The server rolled the transaction back in favour of another. */
export function lostRace(error: unknown): boolean {
  return error instanceof Error && /^40(001|P01)$/.test(codeOf(error.cause) ?? "");
}

/** The driver checks the certificate and its name under `sslmode=require` too, which psql does not. */
const TLS_FIXES: readonly [RegExp, string][] = [
  [
    UNTRUSTED_CERTIFICATE,
    "Its certificate is from a CA that Node does not know. End PERDURE_DATABASE_URL with ?sslmode=verify-full&sslrootcert=/path/to/ca.pem.",
  ],
  [/ERR_TLS_CERT_ALTNAME_INVALID/, "Use a host name in PERDURE_DATABASE_URL that its certificate holds."],
  [/CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/, "Renew its certificate, or check this machine's clock."],
  [/does not support SSL/, "Turn TLS on in the server, or take sslmode out of PERDURE_DATABASE_URL."],
  [/no encryption|SSL (off|required)/, "It may take only TLS: end PERDURE_DATABASE_URL with ?sslmode=verify-full."],
  [/^(ENOENT|EACCES|EISDIR): /, "Check the files that sslrootcert, sslcert and sslkey name in PERDURE_DATABASE_URL."],
];

/** Whatever the driver threw, as an error for people. */
export function explain(error: unknown, place: string): PerdureError {
  if (error instanceof PerdureError) return error;
  const code = codeOf(error) ?? "";
  const reason = messageOf(error) || code;
  const options = { cause: error };
  if (code === "53100") return new PerdureError("disk_full", `The disk of ${place} is full. Free some space.`, options);
  if (/^XX00[12]$/.test(code)) return damaged(place, error);
  if (/^54\d{3}$/.test(code)) return new PerdureError("limit", `A name or key is too long for ${place}.`, options);
  const tlsFix = TLS_FIXES.find(([sign]) => sign.test(code) || sign.test(reason))?.[1];
  if (tlsFix) return new PerdureError("unavailable", `Can't connect to ${place} (${reason}). ${tlsFix}`, options);
  if (/^(28...|3D000|42501)$/.test(code)) {
    return new PerdureError("unavailable", `${place} refused: ${reason}. Check PERDURE_DATABASE_URL.`, options);
  }
  if (/^(22|23|42)...$/.test(code))
    return new PerdureError("failed", `${place} refused a statement: ${reason}`, options);
  return new StoreAway(`Can't reach ${place} (${reason}). Try again in a moment.`, options);
}
