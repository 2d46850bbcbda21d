import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { ProjectNote, ProjectRequest, type Projects, type StartedProject } from "../api/project-views.js";
import { ignoring, PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { validate } from "../base/validate.js";
import { LIST } from "./files.js";
import { prepareDirectory } from "./init.js";
import { Journal, TOPICS } from "./journal.js";
import { alreadyWorking } from "./lock.js";
import { PROJECT_AGENT, runMessage } from "./project-agent.js";
import { releasedProjects } from "./released.js";
import { newState, type ProjectState } from "./state.js";
import { listIn, locate, Order, orderIn, type Services, sessionOf, storedState, viewOf, wakeEvent } from "./status.js";

async function sessionFor({ sessions, admin }: Services, id: string, directory: string): Promise<string> {
  const session = sessionOf(id);
  const name = `${oneLine(basename(directory), 100).toWellFormed()}: project (${session.slice(8, 16)})`;
  if (!(await sessions.get(session).catch(ignoring("not_found"))))
    await admin.projects().create(PROJECT_AGENT, { id: session, name }).catch(ignoring("conflict"));
  return session;
}

async function store({ admin }: Services, order: Order): Promise<void> {
  await admin.projects().records.put("project", order.session, order, { session: order.session });
}

async function start(services: Services, given: ProjectRequest): Promise<StartedProject> {
  const { sessions, home } = services;
  if (given.command === "revert" && given.feature === undefined)
    throw new PerdureError("invalid", "A revert needs `feature`, the id of the feature to undo.");
  if (given.command === "init") await prepareDirectory(services, given);
  const { id, directory, root } = await locate(home, given.directory);
  if (root !== directory)
    throw new PerdureError("invalid", `A project must be a whole repository, and ${directory} is inside ${root}.`);
  if (given.command !== "init" && !(await storedState(services, id))) listIn(directory);
  const request = { ...given, directory };
  const session = await sessionFor(services, id, directory);
  // A run that waits, or whose process died, gives way to this one, which goes on from the same state.
  for (let now = await sessions.get(session); ["running", "waiting"].includes(now.status); ) {
    if (now.status === "running" && now.awake && (await storedState(services, id))?.run)
      throw alreadyWorking(directory);
    now = await sessions.cancel(session);
  }
  const run = randomUUID();
  const deadline = request.maxTimeMs && Date.now() + request.maxTimeMs;
  const resumes = request.command === "revert" ? (await orderIn(services, session))?.resumes : request;
  const [input] = await sessions.submit(session, async ({ status, head }) => {
    if (status === "running") throw alreadyWorking(directory);
    await store(services, { id, session, run, after: head, deadline, request, resumes });
    return { history: [], message: { text: runMessage(run), automated: true } };
  });
  return { id, session, input: input?.seq ?? 0 };
}

/** `Projects`, for the process that has the runtime. */
export function localProjects(services: Services): Projects {
  const { sessions, admin, home } = services;
  async function existing(id: string): Promise<ProjectState> {
    const state = await storedState(services, id);
    if (state) return state;
    const advice = "One begins with its first init or run.";
    throw new PerdureError("not_found", `There is no project ${oneLine(id, 64)}. ${advice}`);
  }
  const get: Projects["get"] = async (id) => viewOf(services, id, await existing(id));
  return {
    get,
    start: async (request) => start(services, validate(ProjectRequest, request, "request")),
    async list() {
      const ordered = (await admin.projects().records.list("project")).map(({ value }) => Order.parse(value).id);
      const ids = new Set([...ordered, ...releasedProjects(home)]);
      // One damaged project must not hide the rest. `project status` in its directory says what is wrong.
      const views = await Promise.all([...ids].map((id) => get(id).catch(ignoring("damaged", "not_found"))));
      const changedAt = (view: (typeof views)[number]): string => view?.burnUp.at(-1)?.at ?? "";
      return views.sort((a, b) => changedAt(b).localeCompare(changedAt(a))).flatMap((view) => view ?? []);
    },
    async at(given) {
      const { id, directory, root } = await locate(home, given);
      const isWhole = root === directory;
      const state = (isWhole && (await storedState(services, id))) || newState(directory);
      // During a job an agent may have edited the list's file.
      const list = state.job && state.list ? undefined : listIn(directory);
      return viewOf(services, isWhole ? id : "", { ...state, directory }, list);
    },
    async resume(id) {
      const { directory, job } = await existing(id);
      const { resumes } = (await orderIn(services, sessionOf(id))) ?? {};
      return start(services, { ...resumes, directory, command: job?.kind === "init" ? "init" : "run" });
    },
    async pause(id) {
      const order = await orderIn(services, sessionOf(id));
      if (!order) return get(id);
      await new Journal(sessions, order.session).append(TOPICS.pause, {});
      await admin.emit(wakeEvent(order.run), null);
      return get(id);
    },
    async note(id, given) {
      const note = validate(ProjectNote, given, "note");
      const { directory, features } = await get(id);
      if (note.feature !== undefined && !features.some((feature) => feature.id === note.feature))
        throw new PerdureError("not_found", `There is no feature ${oneLine(note.feature, 64)} in ${LIST}.`);
      const session = await sessionFor(services, id, directory);
      if (!(await orderIn(services, session)))
        await store(services, { id, session, run: "", after: 0, request: { directory } });
      await new Journal(sessions, session).append(TOPICS.note, note);
      return get(id);
    },
  };
}
