import { z } from "zod";
import * as admins from "../api/admin.js";
import { ADMIN_ROUTES } from "../api/admin-routes.js";
import * as comparisons from "../api/comparison.js";
import * as requests from "../api/requests.js";
import { PATH_PARAMETER, type Route, type Schemas } from "../api/route.js";
import { SESSION_ROUTES } from "../api/sessions.js";
import * as views from "../api/views.js";
import * as workspaces from "../api/workspace-views.js";
import { Seq } from "../session/format/content.js";
import { CUSTOM_ROUTES } from "./custom-routes.js";
import type { Mounted } from "./route.js";
import { USE_CHAT_ROUTES } from "./use-chat/routes.js";

// Passing `z` whole would put all of zod, with every locale, in the command's bundle.
const ZOD = {
  boolean: z.boolean,
  object: z.object,
  strictObject: z.strictObject,
  string: z.string,
  unknown: z.unknown,
};
const SCHEMAS: Schemas = { ...admins, ...requests, ...comparisons, ...views, ...workspaces, Seq, z: ZOD };

/** Serves a row of a route table by calling the method of the same name. */
function mount(target: "sessions" | "admin", id: string, route: Route): Mounted {
  const { path, body, query, field, result, wrap, status = result ? 200 : 204 } = route;
  const names = [...path.matchAll(PATH_PARAMETER)].map(([, name = ""]) => name);
  const answer = result && ((): z.ZodType => (wrap ? z.object({ [wrap]: result(SCHEMAS) }) : result(SCHEMAS)));
  return {
    ...route,
    id,
    body: body?.(SCHEMAS),
    query: query?.(SCHEMAS),
    answers: { [status]: answer ?? null },
    status: undefined,
    async handle(call) {
      const args: unknown[] = names.map((name) => Reflect.get(call.params, name));
      const input = body ? call.body : call.query;
      if (body || input) args.push(field ? Reflect.get(Object(input), field) : input);
      const value: unknown = await Reflect.get(call[target], id)(...args, { signal: call.signal });
      if (route === ADMIN_ROUTES.revokeToken) await call.endRevokedRequests();
      return wrap ? { [wrap]: value } : value;
    },
  };
}

/** The routes that need a token and a store. */
export const ROUTES: readonly Mounted[] = [
  ...Object.entries(SESSION_ROUTES).map(([id, route]) => mount("sessions", id, route)),
  ...Object.entries(ADMIN_ROUTES).map(([id, route]) => mount("admin", id, route)),
  ...CUSTOM_ROUTES,
  ...USE_CHAT_ROUTES,
];
