const DAY_MS = 86_400_000;

type Times<T> = Record<"since" | "retryAt" | "until", T>;

export function outageTimes({ since, retryAt, until }: Times<number>): Times<string> {
  const iso = (time: number): string => new Date(time).toISOString();
  return { since: iso(since), retryAt: iso(retryAt), until: iso(until) };
}

function localTime(time: number | string): string {
  const date = new Date(time);
  const isNear = Math.abs(date.getTime() - Date.now()) < DAY_MS / 2;
  return date.toLocaleString("en-GB", { timeStyle: "long", dateStyle: isNear ? undefined : "medium" });
}

/** A session's `outage` or a `retry_scheduled` entry, in the reader's time zone. */
export function describeOutage(outage: { cause: string; retryAt: number | string; until: number | string }): string {
  return `${outage.cause} Trying again at ${localTime(outage.retryAt)}, and until ${localTime(outage.until)}.`;
}
