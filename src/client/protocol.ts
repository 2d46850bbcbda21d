// What the gateway and its client agree on beyond the routes.

/** An open answer is never silent for longer than this. */
export const HEARTBEAT_MS = 15_000;
/** A connection that has missed three heartbeats is dead. */
export const SILENCE_MS = 3 * HEARTBEAT_MS;

/**
 * Proxies and `fetch` give up on an answer that takes minutes. With `Prefer: heartbeat`, a slow one begins at once as a
 * 200 with `Preference-Applied: heartbeat`, goes on with spaces, and ends with `{result}` or `{error}`.
 */
export const HEARTBEAT = "heartbeat";
