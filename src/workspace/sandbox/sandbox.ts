import type { Settings } from "../../config/settings.js";
import type { UserGit } from "../git/user-settings.js";
import type { Home } from "../homes.js";
import type { Layout } from "../layout.js";
import type { Child } from "./child.js";
import type { Pipe, Pipes } from "./pipes.js";
import type { Mount } from "./system-mounts.js";

export interface SandboxPlan {
  settings: Settings;
  layout: Layout;
  trusted: boolean;
  /** The person's toolchain variables. Empty for an untrusted owner. */
  toolchain: Record<string, string>;
  /** The session's own folder in the Perdure home. */
  folder: string;
  /** The host folder with the supervisor's scripts and pipes. */
  control: string;
  /** The ids of killed supervisors, whose leftover processes are ended first. */
  crashed: string[];
  /** Host paths under the root that must not change. */
  readOnly: string[];
  /** Nothing but /tmp may be written. */
  frozen?: boolean;
  /** The workspace's repository, when that lies outside it. */
  repository: Mount[];
  /** Tells the model and the person what the sandbox refused or stopped. */
  report(note: string): void;
  /** The repository's common folder as commands see it, if they may ask for changes to its settings. */
  gitFolder?: string;
  home: Home;
  userGit: UserGit;
}

export interface Streams {
  input?: Pipe;
  output: Pipe;
  /** The same as `output` when it is left out. */
  errors?: Pipe;
}

export interface RunningSandbox {
  /** The variables that every command starts with. */
  readonly env: Record<string, string>;
  /** The control folder as commands see it. */
  readonly control: string;
  readonly pipes: Pipes;
  /** Resolves after `stop`, and also when the sandbox dies. */
  readonly ended: Promise<void>;
  readonly hasEnded: boolean;
  /** It was killed, and some of its processes may still run. */
  readonly leftProcesses: boolean;
  /** A process outlived its command by leaving its group. Only a sandbox with a PID namespace can tell. */
  hasStrays?(): boolean;
  /** Starts a script from `scriptFor`. */
  run(script: string, streams: Streams, options?: { unlimited: boolean }): Child;
  /** Kills every process at once. */
  stop(): Promise<void>;
}

/** `kinds/NAME.ts` exports one as `sandbox`, for each name in the settings' `SANDBOXES`. */
export interface Sandbox {
  /** It keeps commands from the host, as the plan says. Only such a sandbox runs other owners' commands. */
  readonly confines: boolean;
  /** It can show the files at another path, so a fork's commands see the path of its parent. */
  readonly remapsPaths: boolean;
  /** `auto` considers it only on this platform. */
  readonly platform?: NodeJS.Platform;
  /** Why it can't start on this machine, if it can't. */
  problem?(): Promise<string | undefined>;
  /** What `doctor` advises when there is a problem. */
  readonly fix?: string;
  start(plan: SandboxPlan): Promise<RunningSandbox>;
}
