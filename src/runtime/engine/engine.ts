import type { Sessions } from "../../api/sessions.js";
import type { Store } from "../../store/store.js";
import type { LogWriter } from "../log/writer.js";
import type { Services } from "../services.js";
import type { Scheduler } from "./scheduler.js";

/** What operations get: the services, and the two things that steps never see. */
export interface Engine extends Services {
  readonly store: Omit<Store, "append" | "create">;
  readonly unstoredReplies: Map<string, { request: string; outcome: import("../../model/model.js").ModelOutcome }>;
  readonly log: LogWriter;
  readonly scheduler: Scheduler;
  /** In a cluster, makes an owner's sessions reach those that are awake on, or bound to, another node. */
  acrossNodes?(here: Sessions, owner: string): Sessions;
}
