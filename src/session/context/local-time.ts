const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

let known: { variable: string | undefined; zone: string | undefined } | undefined;

/** The zone in which `schedule` reads a time that names none. Undefined when `TZ` is no zone's name. */
function localZone(): string | undefined {
  if (!known || known.variable !== process.env.TZ) {
    known = { variable: process.env.TZ, zone: new Intl.DateTimeFormat("en").resolvedOptions().timeZone };
  }
  return known.zone;
}

/** The attributes that tell the model when a message came, such as `at="Friday 2027-01-01T09:00:00+13:00" zone="…"`. */
export function timeAttributes(at: number): string {
  const minutes = -Math.round(new Date(at).getTimezoneOffset());
  const local = new Date(at + minutes * 60_000);
  const time = `${WEEKDAYS[local.getUTCDay()]} ${local.toISOString().slice(0, 19)}`;
  const zone = localZone();
  if (zone === "UTC") return `at="${time}Z"`;
  const offset = (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `at="${time}${offset}"${zone ? ` zone="${zone}"` : ""}`;
}
