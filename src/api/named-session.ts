import { hasCode, ignoring } from "../base/errors.js";
import { validate } from "../base/validate.js";
import { isMaskOf } from "../session/format/mask.js";
import { type CreateSession, Name } from "./requests.js";
import { isSessionId } from "./session-id.js";
import type { Sessions } from "./sessions.js";
import type { Session } from "./views.js";

// Sessions that a program refers to by a name of its own, and makes at first use.

export type SessionKey = { id: string; name?: undefined } | { id?: undefined; name: string };

/** `what` names the reference in an error. */
export function keyOf(reference: string, what: string): SessionKey {
  return isSessionId(reference) ? { id: reference } : { name: validate(Name, reference, what) };
}

/** A name must match exactly: "42" is not the session whose id happens to begin with 42. */
export async function findExactly<Found extends Pick<Session, "id" | "name">>(
  sessions: { get(reference: string): Promise<Found> },
  key: SessionKey,
): Promise<Found | undefined> {
  const session = await sessions.get(key.id ?? key.name).catch(ignoring("not_found", "invalid"));
  if (!session) return undefined;
  const named = session.name === key.name || (key.name && isMaskOf(session.name, key.name));
  return session.id === key.id || named ? session : undefined;
}

export async function findOrCreate(sessions: Sessions, key: SessionKey, makeup: CreateSession): Promise<Session> {
  try {
    return (await findExactly(sessions, key)) ?? (await sessions.create({ ...key, ...makeup }));
  } catch (error) {
    const madeMeanwhile = hasCode(error, "conflict") && (await findExactly(sessions, key));
    if (madeMeanwhile) return madeMeanwhile;
    throw error;
  }
}
