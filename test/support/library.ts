import { onTestFinished } from "vitest";
import { openRuntime, type RuntimeOptions } from "../../src/index.js";
import { tempDirFor } from "./temp.js";

/** The library's runtime, in a home of its own unless it is given one. It closes with the test. */
export async function open(options: RuntimeOptions) {
  const runtime = await openRuntime({
    home: tempDirFor(options.sandbox ?? "auto"),
    drainMs: 1,
    onWarning: () => {},
    ...options,
  });
  onTestFinished(runtime.close);
  return runtime;
}
