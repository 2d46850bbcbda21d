import { z } from "zod";
import type { LocalSessions } from "../api/local-sessions.js";
import { findExactly, findOrCreate } from "../api/named-session.js";
import * as requests from "../api/requests.js";
import type { FollowOptions } from "../api/sessions.js";
import type { Followed, Session } from "../api/views.js";
import { validate } from "../base/validate.js";
import { Seq } from "../session/format/content.js";
import type { Header } from "../session/format/state.js";
import { listRules, removeRule, rulesFor } from "./access/rules.js";
import { completeFor } from "./completion/complete.js";
import type { Engine } from "./engine/engine.js";
import { entryAt } from "./log/contents.js";
import { listAgents } from "./operations/agents.js";
import { apply, previewApply } from "./operations/apply.js";
import { changesOf } from "./operations/changes.js";
import { collect } from "./operations/collect.js";
import { commandsOf, expand, pathsOf, unmadeSession } from "./operations/compose.js";
import { create, update } from "./operations/configure.js";
import { conform } from "./operations/conform.js";
import { clear, compact, contextOf, pin } from "./operations/context.js";
import { cancel, settle, sleep } from "./operations/control.js";
import { deleteSession } from "./operations/delete.js";
import { exec } from "./operations/exec.js";
import { diff, fileAt, jobsOf, shellAt } from "./operations/files.js";
import { findSession, list, search } from "./operations/find.js";
import { follow } from "./operations/follow.js";
import { fork } from "./operations/fork.js";
import { historyOf } from "./operations/history.js";
import { startJob, stopJob } from "./operations/jobs.js";
import { contentOf, messagesOf } from "./operations/messages.js";
import { modelsOf } from "./operations/models.js";
import { compare, previewRewind } from "./operations/preview.js";
import { changeQueue } from "./operations/queue.js";
import { rewind } from "./operations/rewind.js";
import { addSchedule, listSchedules, pauseSchedule, removeSchedule } from "./operations/schedules.js";
import { searchSessions } from "./operations/search-sessions.js";
import { send } from "./operations/send.js";
import { submit } from "./operations/submit.js";
import { currentView, viewOf } from "./operations/view.js";
import { wait } from "./operations/wait.js";
import { sessionFilesOf } from "./resources/session-resources.js";

const Text = z.string();
const Flag = z.boolean();
const OptionalSeq = Seq.optional();
const HitLimit = z.number().int().min(1).max(1000).default(20);

type Operation<Request, Result> = (engine: Engine, header: Header, request: Request) => Result | Promise<Result>;
type Method<Result> = (session: string, request?: unknown) => Promise<Result>;

/** The same operation, which answers with the session as it leaves it. */
function changing<R>(operation: Operation<R, unknown>): Operation<R, Session> {
  return async (engine, header, request) => {
    await operation(engine, header, request);
    return currentView(engine, header.id);
  };
}

export function sessionsOf(engine: Engine, owner: string): LocalSessions {
  const here = sessionsHere(engine, owner);
  return engine.acrossNodes ? { ...here, ...engine.acrossNodes(here, owner) } : here;
}

/** An owner's sessions on this node. Each method checks its arguments and the owner, then calls its operation. */
export function sessionsHere(engine: Engine, owner: string): LocalSessions {
  const find = async (session: string): Promise<Header> => (await findSession(engine, owner, session)).header;

  /** Saves a read on the hot path, by taking an awake session's header from memory. */
  function findAwake(session: string): Header | Promise<Header> {
    const header = engine.scheduler.held(session)?.header;
    return header?.owner === owner ? header : find(session);
  }

  /** An operation on one session. `schema` checks its request, `what` names that in an error, and `absent` is its default. */
  function on<T>(operation: Operation<undefined, T>): (session: string) => Promise<T>;
  function on<R, T>(operation: Operation<R, T>, schema: z.ZodType<R>, what: string, absent?: R): Method<T>;
  function on<R, T>(operation: Operation<R | undefined, T>, schema?: z.ZodType<R>, what = "", absent?: R): Method<T> {
    return async (session, request = absent) =>
      operation(engine, await find(session), schema && validate(schema, request, what));
  }

  /** For an operation that takes a snapshot without holding the session. */
  function storing<T>(method: Method<T>): Method<T> {
    return (session, request) => engine.gcHold.during(() => method(session, request));
  }

  const here: LocalSessions = {
    create: async (options = {}) => create(engine, owner, validate(requests.CreateSession, options, "session")),
    get: async (session) => viewOf(engine, await findSession(engine, owner, session)),
    list: async (query = {}) => list(engine, owner, validate(requests.ListSessions, query, "query")),
    update: on(changing(update), requests.UpdateSession, "change"),
    delete: (session) => engine.reserve.use(async () => deleteSession(engine, await find(session))),

    send: async (session, message) =>
      send(engine, await findAwake(session), validate(requests.NewMessage, message, "message")),
    wait: async (session, options = {}) =>
      wait(engine, await findAwake(session), { ...options, input: validate(OptionalSeq, options.input, "input") }),
    async cancel(session, request = {}) {
      const header = await find(session);
      const notes = await engine.reserve.use(() =>
        cancel(engine, header, validate(requests.Cancel, request, "request")),
      );
      return { ...(await currentView(engine, header.id)), ...(notes.length > 0 && { notes }) };
    },
    changeQueue: on(changing(changeQueue), requests.ChangeQueue, "change"),
    async settle(session, id, settlement) {
      const header = await find(session);
      await settle(engine, header, validate(Text, id, "id"), validate(requests.Settlement, settlement, "answer"));
      return currentView(engine, header.id);
    },
    exec: (session, request, options) =>
      engine.reserve.use(async () =>
        exec(engine, await find(session), validate(requests.Exec, request, "command"), options?.signal),
      ),
    sleep: on(changing((_, { id }) => sleep(engine, id))),

    messages: on(messagesOf, requests.ListMessages, "query", {}),
    async *follow<Progress extends boolean>(
      session: string,
      { after, signal, progress }: FollowOptions<Progress> = {},
    ) {
      const options = { after: validate(OptionalSeq, after, "position") ?? 0, signal, progress: progress === true };
      yield* follow(engine, await find(session), options) as AsyncIterable<Followed<Progress>>;
    },
    content: async (session, seq, index) =>
      contentOf(engine, await find(session), validate(Seq, seq, "entry"), validate(OptionalSeq, index, "index")),
    search: async (text, options) =>
      search(engine, owner, validate(Text, text, "search text"), validate(HitLimit, options?.limit, "limit")),
    searchSessions: async (query) => searchSessions(engine, owner, validate(requests.SearchSessions, query, "query")),

    commands: on(commandsOf),
    expand: on(expand, requests.Expand, "request"),
    paths: on(pathsOf, requests.FindPaths, "query", {}),
    commandsIn: async (request = {}) =>
      commandsOf(engine, await unmadeSession(engine, owner, validate(requests.InDirectory, request, "query"))),
    async pathsIn(request = {}) {
      const query = validate(requests.FindPaths.extend(requests.InDirectory.shape), request, "query");
      return pathsOf(engine, await unmadeSession(engine, owner, query), query);
    },

    context: on(contextOf),
    compact: on(changing(compact), requests.Compact, "request", {}),
    clear: on(changing(clear)),
    async pin(session, seq, pinned) {
      const header = await find(session);
      await pin(engine, header, validate(Seq, seq, "entry"), validate(Flag, pinned, "pin"));
      return currentView(engine, header.id);
    },

    fork: storing(on(fork, requests.Fork, "fork", {})),
    rewind: async (session, request) =>
      rewind(engine, await findSession(engine, owner, session), validate(requests.Rewind, request, "rewind")),
    history: on(historyOf),
    diff: storing(on(diff, requests.Compare, "comparison", {})),
    apply: storing(on(apply, requests.Apply, "request", {})),
    compare: storing(on(compare, requests.Sides, "comparison", {})),
    previewRewind: storing(on(previewRewind, requests.PreviewRewind, "rewind")),
    previewApply: storing(on(previewApply, requests.PreviewApply, "request", {})),
    fileAt: on(fileAt, requests.FileAt, "request"),
    startJob: on(startJob, requests.NewJob, "job"),
    stopJob: on(stopJob, requests.NewJob.shape.name, "job name"),
    state: async (session, at) => shellAt(engine, await find(session), validate(OptionalSeq, at, "entry")),
    file: async (session, path = "") =>
      engine.workspaces.view(sessionFilesOf(await find(session)), validate(Text, path, "path")),
    jobs: async (session) => jobsOf(engine, await findSession(engine, owner, session)),
    jobLog: async (session, name) =>
      engine.mask(await engine.workspaces.jobLog((await find(session)).id, validate(Text, name, "job name"))),

    schedules: async (session) => listSchedules(engine, owner, session === undefined ? undefined : await find(session)),
    schedule: on(addSchedule, requests.NewSchedule, "schedule"),
    pauseSchedule: async (id, paused) => pauseSchedule(engine, owner, id, validate(Flag, paused, "pause")),
    unschedule: (id) => removeSchedule(engine, owner, id),

    rules: () => listRules(engine, owner),
    removeRule: (id) => removeRule(engine, owner, id),
    rulesFor: async (session, id) => rulesFor(engine, await find(session), validate(Text, id, "id")),
    async me() {
      const { attachmentBytes, requestBytes } = engine.settings.limits;
      return { owner, limits: { attachmentBytes, requestBytes } };
    },
    agents: async () => listAgents(engine, owner),
    models: async () => modelsOf(engine),
    providers: async () => (await import("../model/reachable.js")).reachableModels(engine.settings),
    gc: () => collect(engine, owner),

    changes: (signal) => changesOf(engine, owner, signal),
    async open(key, makeup, defaultAgent) {
      const found = await findExactly({ get: find }, key);
      const header = found ?? (await find((await findOrCreate(here, key, makeup)).id));
      await conform(engine, header, makeup, defaultAgent);
      return header.id;
    },
    entries: async (session, range) => engine.store.read((await findAwake(session)).id, range),
    async inbox(session) {
      const { id, inbox } = await find(session);
      const entries = await Promise.all(inbox.map(({ seq }) => entryAt(engine, id, seq)));
      return entries.filter((entry) => entry?.type === "input");
    },
    submit: async (session, prepare) => submit(engine, (await findAwake(session)).id, prepare),
    catalog: { ...engine.models, agentModel: engine.agents.offered[0]?.model },
    complete: (request) => completeFor(engine, owner, request),
  };
  return here;
}
