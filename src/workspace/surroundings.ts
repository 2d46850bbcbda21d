import { PerdureError } from "../base/errors.js";
import type { Settings } from "../config/settings.js";
import { type Enclosing, enclosingRepository } from "./git/enclosing.js";
import { NO_USER_GIT, type UserGit, userGitReader } from "./git/user-settings.js";
import { type Home, homeFor } from "./homes.js";
import type { Layout } from "./layout.js";
import { checkPath, follow } from "./resolve.js";
import { type OwnFolder, ownFolders, userHome } from "./sandbox/own-folders.js";
import type { Sandbox } from "./sandbox/sandbox.js";
import { sessionFolder } from "./session-folder.js";
import { isWithin, toRaw, toText } from "./snapshots/raw-path.js";
import { type Repository, repositoryOf } from "./snapshots/repository.js";
import { toolchainVariables } from "./toolchain.js";
import type { OpenOptions } from "./workspace.js";

/** What a session has besides its workspace: a home and a tmp, the rest of its repository, and the user's git. */
export class Surroundings {
  readonly home: Home;
  readonly enclosing: Enclosing | undefined;
  readonly userGit: () => UserGit;
  /** The home and then the others. None without a sandbox, where they are the host's. */
  readonly own: readonly OwnFolder[];

  constructor(
    settings: Settings,
    private readonly layout: Layout,
    { confines, remapsPaths }: Sandbox,
    options: OpenOptions,
  ) {
    const { trusted } = options;
    const toolchain = toolchainVariables(options.toolchain?.env ?? settings.env);
    const HOME = userHome({ toolchain, settings });
    const folder = sessionFolder(settings.home, options.session);
    this.home = homeFor(settings.home, options);
    this.enclosing = trusted ? enclosingRepository(layout, HOME) : undefined;
    this.userGit = trusted ? userGitReader(layout, { ...toolchain, HOME }) : () => NO_USER_GIT;
    const own = confines ? ownFolders({ settings, layout, trusted, folder, toolchain, home: this.home }) : [];
    this.own = remapsPaths ? own : own.map((folder) => ({ ...folder, path: folder.source }));
  }

  /** The repository that git finds from the root. */
  repository(): Repository | undefined {
    const found = repositoryOf(toRaw(this.layout.root), toRaw(this.layout.dataFolders[0] ?? "/"));
    return found && toText(found.workTree) === this.layout.root ? found : this.enclosing?.repository;
  }

  /** The host path of something outside the workspace, if it is in the repository above it. */
  inRepository(given: string, access: "read" | "write"): string | undefined {
    const { layout, enclosing } = this;
    if (!enclosing) return undefined;
    checkPath(given);
    if (follow(layout, given).path !== undefined) return undefined;
    const { path } = follow(layout, given, [{ path: enclosing.top, source: enclosing.top }]);
    if (!path || layout.dataFolders.some((folder) => isWithin(folder.toLowerCase(), path.toLowerCase())))
      return undefined;
    if (access === "read") return path;
    throw new PerdureError(
      "forbidden",
      `${given} is outside the workspace, ${layout.visibleRoot}, and can only be read.`,
    );
  }
}
