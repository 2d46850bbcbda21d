import { type Harness, orMissing } from "./harness.js";

/** Ends the session's run and its processes, and leaves nothing that would wake it. */
export async function rest(harness: Harness, id: string): Promise<void> {
  const { sessions } = harness;
  harness.setUp.delete(id);
  let session = await sessions.get(id).catch(orMissing);
  if (!session) return;
  for (const schedule of await sessions.schedules(id)) await sessions.unschedule(schedule.id);
  while (session.status === "running" || session.status === "waiting" || session.tasks.length > 0) {
    session = await sessions.cancel(id);
    const isIdle = session.status === "idle" || session.status === "failed";
    // Restoring the files as they are stops the tasks, and changes nothing else.
    if (isIdle && session.tasks.length > 0) {
      const { seq } = await sessions.exec(id, { command: "true", pristine: true, quiet: true });
      session = await sessions.rewind(id, { to: seq, scope: "files" });
    }
  }
  await sessions.sleep(id);
}
