import fc from "fast-check";
import { afterAll, expect, vi } from "vitest";
import { endFile } from "./file-end.js";
import { CHAOS } from "./sizes.js";

// Files share a worker and its modules, so each must leave the process as it found it. This runs before every file.

const shared = () => ({
  env: { ...process.env },
  cwd: process.cwd(),
  umask: process.umask(),
  fakeTimers: vi.isFakeTimers(),
  tracing: Boolean(Reflect.get(globalThis, Symbol.for("opentelemetry.js.api.1"))?.trace),
});
const before = shared();

// `npm test` tries the same cases each time, and `npm run chaos` new ones.
fc.configureGlobal(CHAOS ? {} : { seed: 1 });

afterAll(async () => {
  await endFile();
  const after = shared();
  // Only names, since a variable's value may be a key.
  const names = Object.keys({ ...before.env, ...after.env }).filter((name) => before.env[name] !== after.env[name]);
  expect({ ...after, env: names }, "what this file left changed").toEqual({ ...before, env: [] });
});
