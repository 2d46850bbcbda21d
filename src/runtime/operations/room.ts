import { diskFull } from "../../store/file-errors.js";
import type { Engine } from "../engine/engine.js";

const PROBE_BYTES = 16_384;

/** Throws `disk_full` unless there is room for input. */
export async function checkRoom({ store, reserve, log, settings }: Engine): Promise<void> {
  if (!reserve.hasRoom()) throw diskFull(settings.home, undefined);
  // Only a write shows that a quota, or the disk of PostgreSQL, has room again.
  if (log.diskWasFull) await store.records.put("probe", "room", " ".repeat(PROBE_BYTES));
  log.diskWasFull = false;
}
