import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";
import type { Env } from "../../config/settings.js";
import type { Area } from "../layout.js";
import { isWithin } from "../snapshots/raw-path.js";
import type { SandboxPlan } from "./sandbox.js";

const SPARE_HOME = "/run/perdure/home";

type Place = Pick<SandboxPlan, "settings" | "layout" | "trusted" | "folder" | "home"> & { toolchain: Env };

export interface OwnFolder extends Area {
  /** It only leads to the workspace. */
  isOnTheWay?: boolean;
}

export function userHome({ toolchain, settings }: Pick<Place, "toolchain" | "settings">): string {
  return resolve(toolchain.HOME ?? settings.env.HOME ?? homedir());
}

/** The private home takes the place of the person's own, so that toolchains mounted under it are found. */
export function homeOf(place: Place): string {
  const home = userHome(place);
  const isTaken = /^\/($|tmp$|(usr|etc|bin|dev|opt|proc)(\/|$))/.test(home) || isWithin(place.layout.visibleRoot, home);
  return place.trusted && !isTaken ? home : SPARE_HOME;
}

/** `$HOME`, `/tmp` and the session's own folders in a shared home, in a sandbox that remaps paths. */
export function ownFolders(place: Place): OwnFolder[] {
  const { layout, folder, home } = place;
  const path = homeOf(place);
  // The way to the workspace is the session's own, so that no other session can swap it while this one's mounts are made.
  const [first = "", ...rest] = relative(path, layout.visibleRoot).split("/");
  const way = home.shared && rest.length > 0 && first !== ".." && first !== ".local" ? [first] : [];
  const names = [...new Set([...way, ...home.privatePaths])];
  return [
    { path, source: join(home.folder, "home") },
    { path: "/tmp", source: join(folder, "tmp") },
    ...names.map((name) => ({
      path: join(path, name),
      source: join(folder, "private", encodeURIComponent(name)),
      isOnTheWay: way.includes(name),
    })),
  ];
}
