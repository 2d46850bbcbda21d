import { oneLine } from "../../base/text.js";
import type { Settings } from "../../config/settings.js";
import { printable } from "../output.js";

const BELL = "\x07";

/** Calls the person back to the terminal. The terminal shows the desktop notice, so it works over SSH too. */
export function notify(how: Settings["notify"], text: string): void {
  if (how === "off") return;
  const notice = `\x1b]9;Perdure: ${printable(oneLine(text, 150))}${BELL}`;
  // tmux passes on only what is wrapped for it.
  const passed = process.env.TMUX ? `\x1bPtmux;\x1b${notice}\x1b\\` : notice;
  process.stdout.write(how === "desktop" ? passed + BELL : BELL);
}
