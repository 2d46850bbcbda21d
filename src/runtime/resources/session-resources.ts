import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Job, Toolchain } from "../../api/workspace-views.js";
import { messageOf, PerdureError } from "../../base/errors.js";
import type { Wakeup } from "../../base/wakeup.js";
import { rootOf } from "../../session/family.js";
import type { Attachment } from "../../session/format/content.js";
import { ADMIN, type Header } from "../../session/format/state.js";
import type { Mcp } from "../../tools/mcp/index.js";
import { SETTINGS_FILES } from "../../tools/project-settings/files.js";
import { homeWith } from "../../workspace/homes.js";
import type { SessionFiles, Workspace } from "../../workspace/workspace.js";
import { agentOf, toolboxOf } from "../agents/agent.js";
import { boundElsewhere, nodeIsAway } from "../cluster/bound.js";
import { toolsUse, type Uses } from "../services.js";

/** A record, because a person's PATH belongs to this machine and not to the session's history. */
export const TOOLCHAIN = "toolchain";
/** Marks a snapshot store that came in a bundle which no one has trusted, so its `init.sh` must not run unasked. */
export const UNTRUSTED_FILES = "untrusted-files";

export async function usesWorkspace(services: Uses<"agents" | "tools">, header: Header): Promise<boolean> {
  if (header.checkpoint !== null || toolsUse(services, header, "workspace")) return true;
  // A program can fork or export a session whose built-in tools it has not loaded.
  const lacking = header.tools.filter((name) => !toolboxOf(services, header).has(name));
  return lacking.length > 0 && (await import("../../tools/builtin.js")).anyToolUses(lacking, "workspace");
}

export function sessionFilesOf({ id, workspace, checkpoint }: Header): SessionFiles {
  return { session: id, ref: workspace, checkpoint };
}

type Needs = Uses<"agents" | "settings" | "store" | "blobs" | "workspaces" | "peers" | "warn" | "hide">;

/** A fork is filled from its parent's directory, which may have moved since. */
async function filesOfFork({ store, workspaces }: Needs, header: Header, parent: string): Promise<SessionFiles> {
  const { workspace: ref } = header;
  if (ref.kind !== "managed" || !ref.source || existsSync(ref.source) || existsSync(workspaces.pathOf(ref)))
    return sessionFilesOf(header);
  const theirs = (await store.get(parent))?.header.workspace;
  return { ...sessionFilesOf(header), ref: theirs?.kind === "directory" ? { ...ref, source: theirs.path } : ref };
}

/** A read-only sub-agent looks at the files of the session that owns its directory, with no shell state or services. */
async function filesToOpen(services: Needs, header: Header): Promise<SessionFiles> {
  if (header.parent && !header.spawn) return filesOfFork(services, header, header.parent.id);
  if (header.spawn?.mode !== "read" || header.workspace.kind !== "managed") return sessionFilesOf(header);
  const checkpoint = (await services.store.get(header.workspace.name))?.header.checkpoint;
  return { ...sessionFilesOf(header), checkpoint: checkpoint ? { ...checkpoint, shell: null, services: 0 } : null };
}

interface Holder {
  readonly header: Header;
  readonly lost: Error | undefined;
  readonly wakeup: Wakeup;
}

/** The processes and files that an awake session has open. Each opens when first needed, and all close at sleep. */
export class SessionResources {
  /** How each task ended, until that is in the log. */
  readonly endedTasks = new Map<string, { job: Job; logTail: string }>();
  /** What the model has not yet been told about this wake. */
  readonly wakeNotes: string[] = [];
  /** Warnings already given while awake. */
  readonly warned = new Set<string>();
  /** The bytes of the files in the last request. */
  media = new Map<Attachment, string>();
  /** Whether the last checkpoint is known to match the files. A person may edit them whenever the session rests. */
  checkpointed = false;
  /** The workspace, if it is open now. */
  opened: Workspace | undefined;
  #workspace: Promise<Workspace> | undefined;
  #openedFor: string | undefined;
  #mcp: Promise<Mcp> | undefined;

  constructor(
    private readonly services: Needs,
    private readonly session: Holder,
  ) {}

  readonly workspace = (): Promise<Workspace> => {
    if (this.session.lost) return Promise.reject(this.session.lost);
    const { header } = this.session;
    // The folders of a hosted agent are mounted when the workspace opens.
    const path = [
      this.services.workspaces.pathOf(header.workspace),
      agentOf(this.services, header)?.hosted?.state,
    ].join("\0");
    if (this.#workspace && path === this.#openedFor) return this.#workspace;
    const opening = (this.#workspace ? this.close() : Promise.resolve()).then(() => this.#open());
    opening.catch(() => {
      if (this.#workspace === opening) this.#workspace = undefined;
    });
    this.#openedFor = path;
    this.#workspace = opening;
    return opening;
  };

  /** Opens the servers anew after a sign-in, or a change in which are trusted or passed by an editor. */
  async mcp(): Promise<Mcp> {
    const { settings, store, hide } = this.services;
    const earlier = this.#mcp;
    const opened = await earlier;
    if (opened && !(await opened.isCurrent()) && this.#mcp === earlier) {
      this.#mcp = undefined;
      await opened.close();
    }
    const options = { settings, header: this.session.header, records: store.records, workspace: this.workspace, hide };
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
      await opened?.close().catch((error: unknown) => this.services.warn(messageOf(error)));
    }
  }

  async #open(): Promise<Workspace> {
    const services = this.services;
    const { header, wakeup } = this.session;
    const { records } = services.store;
    const node = boundElsewhere(services, header);
    if (node !== undefined) throw new PerdureError("conflict", nodeIsAway(node));
    // A fork's copy is stored after its first entry, so a crash can leave it with none.
    const inherited = header.spawn ? rootOf(header) : (header.parent?.id ?? header.id);
    const stored = (await records.get(TOOLCHAIN, header.id)) ?? (await records.get(TOOLCHAIN, inherited));
    const workspace = await services.workspaces.open({
      ...(await filesToOpen(services, header)),
      trusted: header.owner === ADMIN,
      toolchain: Toolchain.safeParse(stored?.value).data,
      ...homeWith(header, agentOf(services, header)?.hosted?.state ?? []),
      // Only those that exist: a file that a person made while a sandbox is up would be taken for the agent's.
      protectedPaths: SETTINGS_FILES.filter((name) =>
        existsSync(join(services.workspaces.pathOf(header.workspace), name)),
      ),
      noSetup: Boolean(
        services.blobs.shared && header.checkpoint && (await records.get(UNTRUSTED_FILES, header.checkpoint.store)),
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
