import { existsSync, mkdtempSync, readFileSync, realpathSync, statfsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

/** macOS has no /dev/shm, and a container's is small and runs no programs. */
function hasRoomInMemory(): boolean {
  if (!existsSync("/dev/shm") || / \/dev\/shm .*noexec/.test(readFileSync("/proc/mounts", "utf8"))) return false;
  const { bavail, bsize } = statfsSync("/dev/shm");
  return bavail * bsize > 2 ** 31;
}

const DISK = tmpdir();
/** Where a sync costs nothing. Bubblewrap has a /dev of its own, so what it must see stays on the disk. */
export const MEMORY = hasRoomInMemory() ? "/dev/shm" : DISK;

/** A directory that is removed when the current test ends, after the clean-ups registered later than it. */
export function tempDir(parent = DISK): string {
  const directory = realpathSync(mkdtempSync(join(parent, "perdure-")));
  // A diff for a page that has closed may still be tidying up, and `rmSync` would not let it finish.
  onTestFinished(() => rm(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** A `tempDir` for a home and a project that are used with this sandbox. */
export function tempDirFor(sandbox = "none"): string {
  return tempDir(sandbox === "none" ? MEMORY : DISK);
}

/** Until the test ends, the directories that the product makes for itself are in memory. */
export function keepTempInMemory(): void {
  vi.stubEnv("TMPDIR", tempDir(MEMORY));
  onTestFinished(() => void vi.unstubAllEnvs());
}
