import type { Sessions } from "../../api/sessions.js";
import type { WritingServices } from "../log/writer.js";
import type { Scheduler } from "./scheduler.js";

/** What operations get: the services, and the two things that steps never see. */
export interface Engine extends WritingServices {
  readonly scheduler: Scheduler;
  /** In a cluster, makes an owner's sessions reach those that are awake on, or bound to, another node. */
  acrossNodes?(here: Sessions, owner: string): Partial<Sessions>;
}
