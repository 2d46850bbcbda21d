import { SESSION_ROUTES, type Sessions } from "../api/sessions.js";
import type { Hit, ModelList, RunResult, Session } from "../api/views.js";
import { retrying } from "./reconnect.js";
import { methodsOf, route } from "./routes.js";
import type { Transport } from "./transport.js";

/** A request that may be repeated holds on to the id, since a name can pass to another session meanwhile. */
export async function idOf(http: Transport, session: string, signal?: AbortSignal): Promise<string> {
  if (/^session-[0-9a-f-]{36}$/.test(session)) return session;
  return (await http.json<Session>("GET", route`/v1/sessions/${session}`, { signal })).id;
}

export function sessionsOver(http: Transport): Omit<Sessions, "follow"> {
  return {
    ...methodsOf<Pick<Sessions, keyof typeof SESSION_ROUTES>>(http, SESSION_ROUTES),
    async send(session, body): Promise<{ seq: number }> {
      const attempt = (): Promise<{ seq: number }> =>
        http.json("POST", route`/v1/sessions/${session}/messages`, { body });
      return body?.key === undefined ? attempt() : retrying(http, attempt);
    },
    async wait(session, { signal, ...body } = {}): Promise<RunResult> {
      let id: string | undefined;
      const attempt = async (): Promise<RunResult> => {
        id ??= await idOf(http, session, signal);
        return http.json("POST", route`/v1/sessions/${id}/wait`, { body, signal });
      };
      return retrying(http, attempt, signal);
    },
    async content(session, seq, index): ReturnType<Sessions["content"]> {
      const path = route`/v1/sessions/${session}/content/${seq}`;
      const { headers, chunks } = await http.open("GET", path, { query: { index } });
      const parts: Uint8Array<ArrayBuffer>[] = [];
      for await (const chunk of chunks) parts.push(new Uint8Array(chunk));
      return {
        bytes: new Uint8Array(await new Blob(parts).arrayBuffer()),
        mediaType: decodeURIComponent(headers.get("perdure-media-type") ?? ""),
        name: decodeURIComponent(headers.get("content-disposition")?.split("''")[1] ?? ""),
      };
    },
    search: async (q, options) =>
      (await http.json<{ hits: Hit[] }>("GET", "/v1/search", { query: { q, ...options } })).hits,
    pin: async (session, seq, pinned) =>
      http.json(pinned ? "PUT" : "DELETE", route`/v1/sessions/${session}/pins/${seq}`),
    async models() {
      const list = await http.json<ModelList>("GET", "/v1/models");
      return { default: list.default, models: list.models, advice: list.advice };
    },
  };
}
