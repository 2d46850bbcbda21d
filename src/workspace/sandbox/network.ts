import type { Settings } from "../../config/settings.js";
import type { SandboxPlan } from "./sandbox.js";

/** What this owner's commands may reach. */
export function networkOf({ settings, trusted }: Pick<SandboxPlan, "settings" | "trusted">): Settings["network"] {
  return (trusted || settings.ownerNetwork) && settings.network;
}
