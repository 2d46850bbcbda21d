import type { z } from "zod";
import type { Seq } from "../session/format/content.js";
import type * as admins from "./admin.js";
import type * as comparisons from "./comparison.js";
import type * as requests from "./requests.js";
import type * as views from "./views.js";
import type * as workspaces from "./workspace-views.js";

export type Schemas = typeof admins &
  typeof comparisons &
  typeof requests &
  typeof views &
  typeof workspaces & {
    z: Pick<typeof z, "boolean" | "object" | "strictObject" | "string" | "unknown">;
    Seq: typeof Seq;
  };

/** The gateway passes the schemas in, so that the client reads the same table without loading them. */
export type Schema = (schemas: Schemas) => z.ZodType;

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

/**
 * How a method travels over HTTP. Its arguments are the path's parameters, then the body or query if it has one, then
 * `{ signal }`. The router, the OpenAPI document, the client and a cluster's forwarding all follow from it.
 */
export interface Route {
  method: Method;
  path: string;
  /** The heading in the OpenAPI document. */
  tag: string;
  summary: string;
  body?: Schema;
  query?: Schema;
  /** The argument is this one field of the body or query. */
  field?: string;
  /** With none, the status is 204. */
  result?: Schema;
  /** The result travels as this field of an object. */
  wrap?: string;
  status?: 201;
  adminOnly?: boolean;
  /**
   * In a cluster, it runs on the node that has the session's processes or directory. While that node is away, `required`
   * fails and `preferred` runs here.
   */
  node?: "required" | "preferred";
}

type Define = (
  endpoint: `${Method} /${string}`,
  summary: string,
  options?: Omit<Route, "method" | "path" | "tag" | "summary">,
) => Route;

function under(tag: string, adminOnly?: true): Define {
  return (endpoint, summary, options) => {
    const [method, path] = endpoint.split(" ") as [Method, string];
    return { method, path, tag, summary, adminOnly, ...options };
  };
}

export const sessions = under("Sessions");
export const context = under("Context");
export const workspace = under("Workspace");
export const automation = under("Automation");
export const admin = under("Admin", true);

export const PATH_PARAMETER = /:(\w+)/g;
