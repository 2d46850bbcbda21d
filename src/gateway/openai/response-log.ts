import type { Session } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import type { Host } from "../../runtime/host.js";
import { unixTime } from "./backend.js";
import { NO_RETRY, OpenAiError } from "./errors.js";
import { conversationId, type Place, placeOf, responseId } from "./ids.js";
import { markerAt, type PlacedMarker, setupOf } from "./marker.js";
import { ResponseFold } from "./response-fold.js";
import type { Progress, Setup } from "./response-object.js";

const PAGE = 200;

export function notFound(what: "response" | "conversation", id: string): PerdureError {
  return new PerdureError("not_found", `There is no ${what} ${oneLine(id, 100)}.`);
}

/** `Host` checks no owner, so every id from a caller passes through here. */
export async function ownSession(host: Host, owner: string, place: Place | undefined): Promise<Session | undefined> {
  if (!place || (await host.ownerOf(place.session)) !== owner) return undefined;
  return host.sessions(owner).get(place.session);
}

export async function findConversation(host: Host, owner: string, id: string): Promise<Session> {
  const session = await ownSession(host, owner, placeOf("conv", id));
  if (!session) throw notFound("conversation", id);
  return session;
}

export function newFold(marker: PlacedMarker, setup: Setup): ResponseFold {
  return new ResponseFold(marker, {
    id: responseId(marker),
    created_at: unixTime(marker.at),
    model: marker.model,
    store: true,
    background: marker.background,
    previous_response_id: marker.previous,
    conversation: marker.inConversation ? { id: conversationId(marker.session) } : null,
    metadata: marker.metadata,
    ...setup,
  });
}

/** The response as it stands. */
export async function readResponse(host: Host, marker: PlacedMarker): Promise<ResponseFold> {
  const fold = newFold(marker, (await setupOf(host, marker.session, marker)).setup);
  for (let after: number | undefined = fold.after; after !== undefined && fold.end === undefined; ) {
    const page = await host.entries(marker.session, { after, limit: PAGE });
    for (const entry of page) fold.add(entry);
    after = page.at(-1)?.seq;
  }
  return fold;
}

export async function findResponse(
  host: Host,
  owner: string,
  id: string,
): Promise<{ session: Session; fold: ResponseFold }> {
  const place = placeOf("resp", id);
  const session = await ownSession(host, owner, place);
  const marker = place && session && (await markerAt(host, place));
  if (!session || marker?.session !== session.id) throw notFound("response", id);
  return { session, fold: await readResponse(host, marker) };
}

/** Follows a response that has just begun. Leaving does not stop its run. */
export async function* followResponse(
  host: Host,
  owner: string,
  fold: ResponseFold,
  signal: AbortSignal,
): AsyncGenerator<Progress> {
  yield { type: "state", response: fold.response() };
  for await (const item of host.sessions(owner).follow(fold.marker.session, { after: fold.after, signal })) {
    if (item.type === "delta") {
      if (fold.active && item.kind === "text") yield { type: "text", text: item.text };
      continue;
    }
    if (item.type === "caught_up" || item.type === "model_failed" || item.type === "recovered")
      yield { type: "dropped" };
    if (item.type === "caught_up") continue;
    const known = fold.output.length;
    fold.add(item);
    for (const added of fold.output.slice(known)) yield { type: "item", item: added };
    if (fold.end === undefined) continue;
    yield { type: "state", response: fold.response() };
    return;
  }
  const id = responseId(fold.marker);
  if ((await host.ownerOf(fold.marker.session)) === undefined) throw notFound("response", id);
  const message = `The gateway is stopping. The run is stored and will go on: retrieve ${id} for its result.`;
  throw new OpenAiError(503, "unavailable", message, { headers: NO_RETRY });
}
