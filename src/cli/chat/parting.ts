import type { Session } from "../../api/views.js";
import type { Connection } from "../connect.js";
import { commandLine, shortId } from "../format.js";
import { note } from "../output.js";
import { onStopSignal } from "../signals.js";

/** Says what becomes of the run, and with no gateway sees to that. `isPatient` is whether a person chose to leave it going. */
export async function part({ host, settings }: Connection, session: Session, isPatient: boolean): Promise<void> {
  const { id, name, status, tasks } = session;
  note("");
  if (host && tasks.length > 0) note(`With no gateway, background tasks end with the chat: ${tasks.join(", ")}.`);
  if (status === "running" && !host) note("The run goes on in the gateway.");
  else if (status === "running" && !isPatient)
    note(`The run pauses. Its step is stopped if it takes more than ${settings.drainMs / 1000}s.`);
  else if (status === "running") {
    note("The run pauses after this step. Waiting for it to end. Ctrl-C stops it now.");
    const impatience = new AbortController();
    const stopListening = onStopSignal(["SIGINT", "SIGHUP", "SIGTERM"], () => impatience.abort());
    await host?.close({ drainMs: Number.POSITIVE_INFINITY, signal: impatience.signal });
    stopListening();
  }
  note(`To come back: ${commandLine("-s", name ?? shortId(id))}`);
}
