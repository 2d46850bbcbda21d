import { z } from "zod";
import type { LocalSessions } from "../api/local-sessions.js";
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
import { assignAgent, listAgents } from "./operations/agents.js";
import { apply, previewApply } from "./operations/apply.js";
import { changesOf } from "./operations/changes.js";
import { collect } from "./operations/collect.js";
import { commandsOf, expand, pathsOf, unmadeSession } from "./operations/compose.js";
import { create, update } from "./operations/configure.js";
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

export function sessionsOf(engine: Engine, owner: string): LocalSessions {
  const here = sessionsHere(engine, owner);
  return { ...here, ...engine.acrossNodes?.(here, owner) };
}

/** An owner's sessions on this node. Each method checks its arguments and the owner, then calls its operation. */
export function sessionsHere(engine: Engine, owner: string): LocalSessions {
  const find = async (session: string): Promise<Header> => (await findSession(engine, owner, session)).header;

  /** Saves a read on the hot path, by taking an awake session's header from memory. */
  function findAwake(session: string): Header | Promise<Header> {
    const header = engine.scheduler.held(session)?.header;
    return header?.owner === owner ? header : find(session);
  }

  async function change(session: string, work: (header: Header) => Promise<unknown>): Promise<Session> {
    const header = await find(session);
    await work(header);
    return currentView(engine, header.id);
  }

  /** For an operation that takes a snapshot without holding the session. */
  function storing<T>(work: () => Promise<T>): Promise<T> {
    return engine.gcHold.during(work);
  }

  return {
    create: async (options = {}) => create(engine, owner, validate(requests.CreateSession, options, "session")),
    get: async (session) => viewOf(engine, await findSession(engine, owner, session)),
    list: async (query = {}) => list(engine, owner, validate(requests.ListSessions, query, "query")),
    update: (session, changes) =>
      change(session, (header) => update(engine, header, validate(requests.UpdateSession, changes, "change"))),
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
    changeQueue: (session, request) =>
      change(session, (header) => changeQueue(engine, header, validate(requests.ChangeQueue, request, "change"))),
    settle: (session, id, settlement) =>
      change(session, (header) =>
        settle(engine, header, validate(Text, id, "id"), validate(requests.Settlement, settlement, "answer")),
      ),
    exec: (session, request, options) =>
      engine.reserve.use(async () =>
        exec(engine, await find(session), validate(requests.Exec, request, "command"), options?.signal),
      ),
    sleep: (session) => change(session, (header) => sleep(engine, header.id)),

    messages: async (session, query = {}) =>
      messagesOf(engine, await find(session), validate(requests.ListMessages, query, "query")),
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

    commands: async (session) => commandsOf(engine, await find(session)),
    expand: async (session, request) =>
      expand(engine, await find(session), validate(requests.Expand, request, "request")),
    paths: async (session, request = {}) =>
      pathsOf(engine, await find(session), validate(requests.FindPaths, request, "query")),
    commandsIn: async (request = {}) =>
      commandsOf(engine, await unmadeSession(engine, owner, validate(requests.InDirectory, request, "query"))),
    async pathsIn(request = {}) {
      const query = validate(requests.FindPaths.extend(requests.InDirectory.shape), request, "query");
      return pathsOf(engine, await unmadeSession(engine, owner, query), query);
    },

    context: async (session) => contextOf(engine, await find(session)),
    compact: (session, request = {}) =>
      change(session, (header) => compact(engine, header, validate(requests.Compact, request, "request"))),
    clear: (session) => change(session, (header) => clear(engine, header)),
    pin: (session, seq, pinned) =>
      change(session, (header) => pin(engine, header, validate(Seq, seq, "entry"), validate(Flag, pinned, "pin"))),

    fork: (session, request = {}) =>
      storing(async () => fork(engine, await find(session), validate(requests.Fork, request, "fork"))),
    rewind: async (session, request) =>
      rewind(engine, await findSession(engine, owner, session), validate(requests.Rewind, request, "rewind")),
    history: async (session) => historyOf(engine, await find(session)),
    diff: (session, request = {}) =>
      storing(async () => diff(engine, await find(session), validate(requests.Compare, request, "comparison"))),
    apply: (session, request = {}) =>
      storing(async () => apply(engine, await find(session), validate(requests.Apply, request, "request"))),
    compare: (session, request = {}) =>
      storing(async () => compare(engine, await find(session), validate(requests.Sides, request, "comparison"))),
    previewRewind: (session, request) =>
      storing(async () =>
        previewRewind(engine, await find(session), validate(requests.PreviewRewind, request, "rewind")),
      ),
    previewApply: (session, request = {}) =>
      storing(async () =>
        previewApply(engine, await find(session), validate(requests.PreviewApply, request, "request")),
      ),
    fileAt: async (session, request) =>
      fileAt(engine, await find(session), validate(requests.FileAt, request, "request")),
    startJob: async (session, request) =>
      startJob(engine, await find(session), validate(requests.NewJob, request, "job")),
    stopJob: async (session, name) =>
      stopJob(engine, await find(session), validate(requests.NewJob.shape.name, name, "job name")),
    state: async (session, at) => shellAt(engine, await find(session), validate(OptionalSeq, at, "entry")),
    file: async (session, path = "") =>
      engine.workspaces.view(sessionFilesOf(await find(session)), validate(Text, path, "path")),
    jobs: async (session) => jobsOf(engine, await findSession(engine, owner, session)),
    jobLog: async (session, name) =>
      engine.mask(await engine.workspaces.jobLog((await find(session)).id, validate(Text, name, "job name"))),

    schedules: async (session) => listSchedules(engine, owner, session === undefined ? undefined : await find(session)),
    schedule: async (session, request) =>
      addSchedule(engine, await find(session), validate(requests.NewSchedule, request, "schedule")),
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
    assign: (session, agent) => change(session, (header) => assignAgent(engine, header, agent)),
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
}
