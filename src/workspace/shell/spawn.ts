import { PerdureError } from "../../base/errors.js";
import { VARIABLE_NAME } from "../sandbox/environment.js";
import type { SandboxManager } from "../sandbox/manager.js";
import type { Process } from "../workspace.js";
import { quote, scriptFor } from "./script.js";
import { FRESH } from "./state.js";

/** Starts a program at the root, with none of the session's shell state. */
export async function spawnIn(
  manager: SandboxManager,
  root: string,
  words: readonly string[],
  env: Record<string, string>,
): Promise<Process> {
  const exports = Object.entries(env).map(([name, value]) => {
    if (!VARIABLE_NAME.test(name))
      throw new PerdureError("invalid", `${JSON.stringify(name)} is not a variable's name.`);
    return `export ${name}=${quote(value)}; `;
  });
  const command = `${exports.join("")}exec -- ${words.map(quote).join(" ")}`;
  const { child, input, output, errors } = await manager.start(async (sandbox) => {
    const { pipes } = sandbox;
    const streams = {
      input: await pipes.take("write"),
      output: await pipes.take("read"),
      errors: await pipes.take("read"),
    };
    const script = scriptFor({ command, state: FRESH, base: { root, env: sandbox.env } });
    return { child: sandbox.run(script, streams), ...streams };
  });
  // Closing the input before the program has opened it would leave the program waiting.
  await child.started;
  void child.exited.then(() => input.stream.destroy());
  return {
    stdin: input.stream,
    stdout: output.stream,
    stderr: errors.stream,
    exited: child.exited,
    kill: () => child.stop(),
  };
}
