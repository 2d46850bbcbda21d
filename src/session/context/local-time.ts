const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const QUARTER_MS = 91 * 86_400_000;

let known: { variable: string | undefined; zone: string | undefined } | undefined;

/** The zone in which `schedule` reads a time that names none. Undefined when `TZ` is no zone's name. */
function localZone(at: number): string | undefined {
  if (!known || known.variable !== process.env.TZ) {
    // The first `Intl.DateTimeFormat` of a process takes 20 ms, and a clock that keeps UTC all year needs no other name.
    const keepsUtc = [0, 1, 2, 3].every((quarter) => new Date(at + quarter * QUARTER_MS).getTimezoneOffset() === 0);
    const zone = !process.env.TZ && keepsUtc ? "UTC" : new Intl.DateTimeFormat("en").resolvedOptions().timeZone;
    known = { variable: process.env.TZ, zone };
  }
  return known.zone;
}

/** The attributes that tell the model when a message came, such as `at="Friday 2027-01-01T09:00:00+13:00" zone="…"`. */
export function timeAttributes(at: number): string {
  const minutes = -Math.round(new Date(at).getTimezoneOffset());
  const local = new Date(at + minutes * 60_000);
  const time = `${WEEKDAYS[local.getUTCDay()]} ${local.toISOString().slice(0, 19)}`;
  const zone = localZone(at);
  if (zone === "UTC") return `at="${time}Z"`;
  const offset = (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `at="${time}${offset}"${zone ? ` zone="${zone}"` : ""}`;
}
