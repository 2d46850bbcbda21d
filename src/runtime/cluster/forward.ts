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
import { sessionsHere } from "../sessions.js";
import { boundElsewhere, nodeIsAway } from "./bound.js";
import { Calls } from "./calls.js";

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

/** Forwards a call to the node that has the session's processes or files, so that an awake session never has to move. */
export class Forwarder {
  readonly #engine: Engine;
  readonly #peers: Peers;
  readonly #calls: Calls;

  constructor(engine: Engine, peers: Peers) {
    this.#engine = engine;
    this.#peers = peers;
    this.#calls = new Calls(peers, async (request, signal) => {
      const { owner, method, session, argument } = validate(Request, request, "request from another node");
      const here = sessionsHere(engine, owner);
      if (method === "wait") return here.wait(session, { ...validate(Waiting, argument, "wait"), signal });
      return (here[method] as Call)(session, argument, { signal });
    });
  }

  wrap(here: Sessions, owner: string): Partial<Sessions> {
    const forwarded = Method.options.map((method): [Method, Call] => [
      method,
      async (reference, argument, options) => {
        const { header } = await findSession(this.#engine, owner, reference);
        const subject =
          method === "apply" || method === "previewApply" ? await this.#changedByApply(header, argument) : header;
        const peer = subject && (await this.#processFor(subject, method));
        if (peer === undefined) return (here[method] as Call)(header.id, argument, options);
        return this.#calls.ask(peer, { owner, method, session: header.id, argument }, options?.signal);
      },
    ]);
    return {
      ...Object.fromEntries(forwarded),
      wait: async (session, options = {}) =>
        (await this.#waitAtHolder(owner, session, options)) ?? here.wait(session, options),
    };
  }

  /**
   * The holder has a run's ending in memory, where this node would read the session at each change. Undefined unless the
   * holder gave a result: any node can wait, so after a failure this one does, and says what is wrong.
   */
  async #waitAtHolder(
    owner: string,
    session: string,
    { signal, input, tasks }: NonNullable<Parameters<Sessions["wait"]>[1]>,
  ): Promise<RunResult | undefined> {
    if (input === undefined || typeof session !== "string" || this.#engine.scheduler.held(session)) return undefined;
    const holder = await this.#peers.holderOf(session);
    if (holder === undefined) return undefined;
    const request = { owner, method: "wait", session, argument: { input, tasks } };
    const asking = this.#calls.ask(holder, request, signal);
    return (await settlesWithin(asking, Infinity, signal))
      ? (asking as Promise<RunResult>).catch(() => undefined)
      : undefined;
  }

  /** A fork is applied to its parent, unless the request names a directory of this node. */
  async #changedByApply(header: Header, request: unknown): Promise<Header | undefined> {
    const parent = header.parent?.id ?? parentOf(header);
    if (parent === undefined || z.object({ to: z.string() }).safeParse(request).success) return undefined;
    return (await this.#engine.store.get(parent))?.header;
  }

  async #processFor(header: Header, method: Method): Promise<string | undefined> {
    const holder = await this.#peers.holderOf(header.id);
    const node = boundElsewhere(this.#engine, header);
    if (holder !== undefined || node === undefined) return holder;
    const serving = await this.#peers.servingOn(node);
    if (serving !== undefined || SESSION_ROUTES[method].node === "preferred") return serving;
    throw new PerdureError("unavailable", nodeIsAway(node));
  }
}
