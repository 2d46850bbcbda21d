export const SESSION_ID = /^session-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Tells an id from a name, without the error that a schema would build for each name. */
export function isSessionId(reference: unknown): boolean {
  return typeof reference === "string" && SESSION_ID.test(reference);
}
