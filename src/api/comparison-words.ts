import type { Conflict } from "./comparison.js";
import type { LeftOut } from "./workspace-views.js";

// What the page, the chat and the command line all say.

export const LEFT_OUT: Readonly<Record<LeftOut["reason"], string>> = {
  ignored: "ignored",
  skipped: "too large to save, or unreadable, or holds a key",
};

export const CONFLICTS: Readonly<Record<Conflict["reason"], string>> = {
  lines: "Both sides changed the same lines.",
  whole: "Both sides changed it, and it can't be merged line by line.",
  deleted_in_target: "The fork changed it, and it was deleted in the target.",
  deleted_in_fork: "The fork deleted it, and it was changed in the target.",
  unreadable: "The target's copy is too large or can't be read.",
  protected: "It is protected, so only you may change it.",
  blocked: "Something in the target is in its way.",
};

export const CONFLICT_ADVICE =
  "Make the two sides agree: edit these files in the target, or ask the fork to change them. Then apply again.";
