import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:net";
import { codeOf, type ErrorCode, PerdureError } from "../base/errors.js";

export function alreadyWorking(directory: string, code: ErrorCode = "conflict"): PerdureError {
  return new PerdureError(code, `Another run is already working in ${directory}. Wait for it, or stop it.`);
}

/**
 * The session's lease keeps out this store's other runs. This keeps out those of another home, with a name that one
 * process of the machine can hold, and that the kernel frees when it ends. Only Linux has them.
 */
export async function lockDirectory(directory: string, code?: ErrorCode): Promise<() => void> {
  if (process.platform !== "linux") return () => {};
  const { dev, ino } = statSync(directory, { bigint: true });
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen(`\0perdure-project-${dev}-${ino}`), "listening").catch((error: unknown) => {
    throw codeOf(error) === "EADDRINUSE" ? alreadyWorking(directory, code) : error;
  });
  return () => server.close();
}
