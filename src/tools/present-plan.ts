import { z } from "zod";
import { MODES, PLAN_TOOL } from "../api/modes.js";
import type { Approve } from "../session/format/state.js";
import { builtinTool } from "./define.js";
import type { Previewed, ToolContext, ToolResult } from "./tool.js";

/** A person may have chosen another mode while the plan waited. */
function modeAfter({ header, settings }: ToolContext): Approve {
  return [header.approve, header.beforePlan, settings.approve].find((mode) => mode && mode !== "plan") ?? "ask";
}

/** Offered only in plan mode, whatever tools the session lists. */
export const presentPlanTool = builtinTool({
  name: PLAN_TOOL,
  description: "Show the user your plan, in Markdown. If they accept it, plan mode ends and you carry it out.",
  input: z.strictObject({ plan: z.string().trim().min(1).max(50_000) }),
  afterCrash: "rerun",
  effect: "mode",
  takesMasks: true,
  display: { kind: "think", label: "plan", quiet: true, roles: { subject: "plan" } },
  async preview(_, context): Promise<Previewed> {
    const mode = modeAfter(context);
    return { preview: { note: `The mode is then ${mode}. ${MODES[mode]}.` }, basis: "" };
  },
  async run(_, context): Promise<ToolResult> {
    return {
      output: "The user accepted the plan, and plan mode is over. Carry it out.",
      events: [{ type: "configured", approve: modeAfter(context) }],
    };
  },
});
