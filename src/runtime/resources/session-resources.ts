import { existsSync } from "node:fs";
import { type Job, Toolchain } from "../../api/workspace-views.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import type { Tool } from "../../tools/tool.js";
import type { Place, Workspace } from "../../workspace/workspace.js";
import { boundElsewhere, nodeIsAway } from "../cluster/bound.js";
import type { Engine } from "../engine/engine.js";
import type { HeldSession } from "../engine/leased-session.js";
import { rootOf } from "../log/family.js";

/** A record, because a person's PATH belongs to this machine and not to the session's history. */
export const TOOLCHAIN = "toolchain";
/** Marks a snapshot store that came in a bundle which no one has trusted, so its `init.sh` must not run unasked. */
export const UNTRUSTED_FILES = "untrusted-files";

const WORKSPACE_TOOLS = new Set(["shell", "read", "write", "edit", "grep", "glob", "job", "skill", "send_file"]);

export function usesWorkspace(header: Header): boolean {
  return header.checkpoint !== null || header.tools.some((name) => WORKSPACE_TOOLS.has(name));
}

export function placeOf({ id, workspace, checkpoint }: Header): Place {
  return { session: id, ref: workspace, checkpoint };
}

/** A fork is filled from its parent's directory, which may have moved since. */
async function placeOfFork({ store, workspaces }: Engine, header: Header, parent: string): Promise<Place> {
  const { workspace: ref } = header;
  if (ref.kind !== "managed" || !ref.source || existsSync(ref.source) || existsSync(workspaces.pathOf(ref)))
    return placeOf(header);
  const theirs = (await store.get(parent))?.header.workspace;
  return { ...placeOf(header), ref: theirs?.kind === "directory" ? { ...ref, source: theirs.path } : ref };
}

/** A read-only sub-agent looks at the files of the session that owns its directory, with no shell or services. */
async function placeToOpen(engine: Engine, header: Header): Promise<Place> {
  if (header.parent && !header.spawn) return placeOfFork(engine, header, header.parent.id);
  if (header.spawn?.mode !== "read" || header.workspace.kind !== "managed") return placeOf(header);
  const checkpoint = (await engine.store.get(header.workspace.name))?.header.checkpoint;
  return { ...placeOf(header), checkpoint: checkpoint ? { ...checkpoint, shell: null, services: 0 } : null };
}

interface Mcp {
  tools: Tool[];
  warnings: string[];
  close(): Promise<void>;
}

/** The processes and files that an awake session has open. Each opens when first needed, and all close at sleep. */
export class Resources {
  /** How each task ended, until that is in the log. */
  readonly endedTasks = new Map<string, { job: Job; logTail: string }>();
  /** What the model has not yet been told about this wake. */
  readonly wakeNotes: string[] = [];
  /** The workspace, if it is open now. */
  opened: Workspace | undefined;
  readonly #held: HeldSession;
  #workspace: Promise<Workspace> | undefined;
  #openedFor: string | undefined;
  #mcp: Promise<Mcp> | undefined;

  constructor(held: HeldSession) {
    this.#held = held;
  }

  readonly workspace = (): Promise<Workspace> => {
    if (this.#held.lost) return Promise.reject(this.#held.lost);
    const path = this.#held.engine.workspaces.pathOf(this.#held.header.workspace);
    if (this.#workspace && path === this.#openedFor) return this.#workspace;
    const opening = (this.#workspace ? this.close() : Promise.resolve()).then(() => this.#open());
    opening.catch(() => {
      if (this.#workspace === opening) this.#workspace = undefined;
    });
    this.#openedFor = path;
    this.#workspace = opening;
    return opening;
  };

  mcp(): Promise<Mcp> {
    const { engine, header } = this.#held;
    const options = { settings: engine.settings, header, records: engine.store.records, workspace: this.workspace };
    this.#mcp ??= import("../../tools/mcp/index.js").then(({ openMcp }) => openMcp(options));
    return this.#mcp;
  }

  runningJobs(): Job[] {
    return this.opened?.jobs.list().filter(({ status }) => status === "running") ?? [];
  }

  /** A task stays live until its ending has been handed over, so that the report has its exit code. */
  liveTasks(): Set<string> {
    const tasks = this.opened?.jobs.list().filter(({ kind, status }) => kind === "task" && status !== "stopped") ?? [];
    return new Set(tasks.map(({ name }) => name).filter((name) => !this.endedTasks.has(name)));
  }

  async close(): Promise<void> {
    const open = [this.#mcp, this.#workspace];
    this.#mcp = this.#workspace = this.opened = undefined;
    for (const resource of open) {
      const opened = await resource?.catch(() => undefined);
      await opened?.close().catch((error: unknown) => this.#held.engine.warn(messageOf(error)));
    }
  }

  async #open(): Promise<Workspace> {
    const { engine, header, wakeup } = this.#held;
    const { records } = engine.store;
    const node = boundElsewhere(engine, header);
    if (node !== undefined) throw new PerdureError("conflict", nodeIsAway(node));
    const stored = (await records.get(TOOLCHAIN, header.id)) ?? (await records.get(TOOLCHAIN, rootOf(header)));
    const workspace = await engine.workspaces.open({
      ...(await placeToOpen(engine, header)),
      trusted: header.owner === ADMIN,
      toolchain: Toolchain.safeParse(stored?.value).data,
      protectedPaths: [],
      noSetup: Boolean(
        engine.blobs.shared && header.checkpoint && (await records.get(UNTRUSTED_FILES, header.checkpoint.store)),
      ),
      onTaskEnd: (job, logTail) => {
        this.endedTasks.set(job.name, { job, logTail });
        wakeup.notify();
      },
    });
    this.wakeNotes.push(...workspace.wakeNotes);
    this.opened = workspace;
    return workspace;
  }
}
