import { z } from "zod";
import { type Abortable, SESSION_ROUTES, type Sessions } from "../../api/sessions.js";
import type { RunResult } from "../../api/views.js";
import { PerdureError } from "../../base/errors.js";
import { validate } from "../../base/validate.js";
import { settlesWithin } from "../../base/wait.js";
import { parentOf } from "../../session/family.js";
import type { Header } from "../../session/format/state.js";
import type { Peers } from "../../store/peers.js";
import type { Engine } from "../engine/engine.js";
import { findSession } from "../operations/find.js";
import type { WaitOptions } from "../operations/wait.js";
import { sessionsHere } from "../sessions.js";
import { boundElsewhere, nodeIsAway } from "./bound.js";
import { openCalls } from "./calls.js";

const FORWARDED = Object.entries(SESSION_ROUTES).filter(([, { node }]) => node);
const Method = z.enum(FORWARDED.map(([name]) => name as keyof typeof SESSION_ROUTES));
type Method = z.infer<typeof Method>;
type Call = (session: string, argument?: unknown, options?: Abortable) => Promise<unknown>;

const Request = z.object({
  owner: z.string(),
  method: z.enum([...Method.options, "wait"]),
  session: z.string(),
  argument: z.unknown().optional(),
});
const Waiting = z.object({ input: z.number(), tasks: z.boolean().optional() });

/** A fork is applied to its parent, unless the request names a directory of this node. */
async function changedByApply({ store }: Engine, header: Header, request: unknown): Promise<Header | undefined> {
  const parent = header.parent?.id ?? parentOf(header);
  if (parent === undefined || z.object({ to: z.string() }).safeParse(request).success) return undefined;
  return (await store.get(parent))?.header;
}

async function processFor(peers: Peers, header: Header, method: Method): Promise<string | undefined> {
  const holder = await peers.holderOf(header.id);
  const node = boundElsewhere({ peers }, header);
  if (holder !== undefined || node === undefined) return holder;
  const serving = await peers.servingOn(node);
  if (serving !== undefined || SESSION_ROUTES[method].node === "preferred") return serving;
  throw new PerdureError("unavailable", nodeIsAway(node));
}

/** Forwards a call to the node that has the session's processes or files, so that an awake session never has to move. */
export function forwarding(engine: Engine, peers: Peers): Engine["acrossNodes"] {
  const ask = openCalls(peers, async (request, signal) => {
    const { owner, method, session, argument } = validate(Request, request, "request from another node");
    const here = sessionsHere(engine, owner);
    if (method === "wait") return here.wait(session, { ...validate(Waiting, argument, "wait"), signal });
    return (here[method] as Call)(session, argument, { signal });
  });

  /**
   * The holder has a run's ending in memory, where this node would read the session at each change. Undefined unless the
   * holder gave a result: any node can wait, so after a failure this one does, and says what is wrong.
   */
  async function waitAtHolder(owner: string, session: string, options: WaitOptions): Promise<RunResult | undefined> {
    const { signal, input, tasks } = options;
    if (input === undefined || typeof session !== "string" || engine.scheduler.held(session)) return undefined;
    const holder = await peers.holderOf(session);
    if (holder === undefined) return undefined;
    const asking = ask(holder, { owner, method: "wait", session, argument: { input, tasks } }, signal);
    if (!(await settlesWithin(asking, Infinity, signal))) return undefined;
    return (asking as Promise<RunResult>).catch(() => undefined);
  }

  return (here, owner) => {
    const forwarded = Method.options.map((method): [Method, Call] => [
      method,
      async (reference, argument, options) => {
        const { header } = await findSession(engine, owner, reference);
        const applies = method === "apply" || method === "previewApply";
        const subject = applies ? await changedByApply(engine, header, argument) : header;
        const peer = subject && (await processFor(peers, subject, method));
        if (peer === undefined) return (here[method] as Call)(header.id, argument, options);
        return ask(peer, { owner, method, session: header.id, argument }, options?.signal);
      },
    ]);
    const wait: Sessions["wait"] = async (session, options = {}) =>
      (await waitAtHolder(owner, session, options)) ?? here.wait(session, options);
    return { ...Object.fromEntries(forwarded), wait };
  };
}
