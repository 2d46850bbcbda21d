import { join } from "node:path";
import type { Enclosing } from "../git/enclosing.js";
import { realOf, rebase } from "../layout.js";
import { userHome } from "../sandbox/own-folders.js";
import { moduleFolders } from "../sandbox/package-folders.js";
import { enclosingMounts, repositoryMounts } from "../sandbox/repository-mounts.js";
import type { SandboxPlan } from "../sandbox/sandbox.js";
import { isWithin, toRaw, toText } from "../snapshots/raw-path.js";
import { repositoryAt } from "../snapshots/repository.js";
import type { Reach } from "./git-config.js";
import { Guard, type GuardHooks } from "./guard.js";
import { type Entry, identityOf, Rules, statsOf } from "./rules.js";
import { SettingsWriter } from "./settings-writer.js";

/** What a sandbox that starts now has to enforce. */
export interface Protected extends Pick<SandboxPlan, "readOnly" | "repository" | "gitFolder"> {
  entries: Map<string, Entry>;
  /** Changes when a sandbox must be started again, as when a protected file has been replaced. */
  version: string;
}

export const UNPROTECTED: Protected = { readOnly: [], repository: [], entries: new Map(), version: "" };

interface Place extends Pick<SandboxPlan, "settings" | "layout" | "trusted" | "folder" | "toolchain"> {
  rules: Rules;
  enclosing: Enclosing | undefined;
}

/** Guards the workspace, and the repository's own folder when that is above it. */
export class Protection {
  private readonly guards: Guard[];
  private readonly reach: Reach;
  private readonly writer: SettingsWriter;
  private modules: string[] | undefined;

  constructor(
    private readonly place: Place,
    hooks: GuardHooks,
  ) {
    const { layout, settings, folder, rules, enclosing } = place;
    const { root, visibleRoot, dataFolders } = layout;
    const opened = settings.mounts.flatMap(({ path, writable }) => {
      const given = path.replace(/^~(?=\/|$)/, () => userHome(place));
      return writable ? [given, realOf(given) ?? given] : [];
    });
    const common = repositoryAt(toRaw(enclosing?.top ?? root))?.commonDir;
    const writable = [root, visibleRoot, ...dataFolders, ...opened, ...(common ? [toText(common)] : [])];
    this.reach = { top: enclosing?.top ?? root, writable };
    this.writer = new SettingsWriter(folder);
    const guard = (at: string, by: Rules): Guard => new Guard(at, by, join(folder, "blocked"), this.reach, hooks);
    const top = root === visibleRoot ? enclosing?.top : undefined;
    this.guards = [guard(root, rules), ...(top ? [guard(top, Rules.ofRepository(layout, top))] : [])];
  }

  /** Call before a process starts. */
  arm(): Protected {
    const { layout, trusted, enclosing } = this.place;
    const entries = new Map(this.guards.flatMap((guard) => [...guard.arm()]));
    const fixed = [...entries].flatMap(([path, { link }]) => (link === undefined ? [path] : []));
    if (enclosing) this.modules ??= layout.root === layout.visibleRoot ? moduleFolders(enclosing.top, layout.root) : [];
    const repository = [
      ...(enclosing ? enclosingMounts(layout, enclosing, fixed, this.modules ?? []) : []),
      ...(trusted ? repositoryMounts(layout.root, layout) : []),
    ];
    const own = repositoryAt(toRaw(layout.root));
    const common = toText((own ?? enclosing?.repository)?.commonDir ?? "/");
    const isOpen = repository.some(({ kind, path }) => kind === "write" && isWithin(common, path));
    const inside = isWithin(layout.root, common) && !fixed.some((path) => isWithin(path, common));
    return {
      entries,
      readOnly: fixed.filter((path) => isWithin(layout.root, path)),
      repository,
      gitFolder: inside || isOpen ? (rebase(common, layout.root, layout.visibleRoot) ?? common) : undefined,
      version: JSON.stringify([...entries, ...repository.map(({ path }) => identityOf(statsOf(path)))]),
    };
  }

  /** Writes the settings that a sandbox asks for in `inbox`, until the returned function is called. */
  serve(inbox: string, gitFolder: string): () => void {
    const { root, visibleRoot } = this.place.layout;
    return this.writer.serve(inbox, join(rebase(gitFolder, visibleRoot, root) ?? gitFolder, "config"), this.reach);
  }

  check(): void {
    for (const guard of this.guards) guard.check();
  }

  /** Call when the last process has ended. */
  disarm(): void {
    for (const guard of this.guards) guard.disarm();
  }
}
