import type { Engine } from "../../runtime/engine/engine.js";
import type { SessionEvent } from "../../session/format/events.js";
import { maskStrings } from "../../session/format/mask.js";
import type { Header } from "../../session/format/state.js";

/** The parts of a bundle that run code or spend money without being asked. */
export type Withheld = Pick<Header, "checkpoint" | "schedules">;

/** Turns them on. The files stay those that the session has now. */
export function trustEvents(engine: Engine, header: Header, { checkpoint, schedules }: Withheld): SessionEvent[] {
  const events: SessionEvent[] = [];
  if (checkpoint?.shell && header.checkpoint && header.checkpoint.shell !== checkpoint.shell) {
    const { shell, services } = checkpoint;
    events.push({ type: "checkpoint", reason: "import", checkpoint: { ...header.checkpoint, shell, services } });
  }
  const kept = schedules.filter(({ id }) => header.schedules.some((schedule) => schedule.id === id));
  return [
    ...events,
    ...kept.map((schedule): SessionEvent => ({ type: "scheduled", schedule: maskStrings(schedule, engine.mask) })),
  ];
}

/** Tells the person, and returns what the model should be told. */
export function withheldNotice(engine: Engine, path: string, { checkpoint, schedules }: Withheld): SessionEvent[] {
  const parts = [
    ...(checkpoint?.shell ? ["shell state"] : []),
    ...(checkpoint?.services ? ["services"] : []),
    ...(schedules.length > 0 ? ["schedules"] : []),
  ].join(", ");
  if (parts === "") return [];
  engine.warn(
    `Left off, since they can run commands: the ${parts} of ${path}. If you trust it, import it again with --trust.`,
  );
  return [{ type: "notice", audience: "model", text: `These were not restored: your ${parts}.` }];
}
