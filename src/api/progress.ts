import type { ProgressItem, StreamItem } from "./views.js";

const ENDS_ALL: readonly StreamItem["type"][] = ["exec_finished", "recovered", "run_ended", "caught_up"];

/** Whether the item means that this call's progress is over. */
export function endsProgress(item: StreamItem, call: ProgressItem["call"]): boolean {
  return ENDS_ALL.includes(item.type) || (item.type === "call_finished" && item.call === call);
}

/** Such as `8s` or `2m 5s`. */
export function elapsedText(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}
