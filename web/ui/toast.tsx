import type { ReactNode } from "react";
import { codeOf, messageOf } from "../../src/base/errors.js";
import { Store, useStore } from "../state/store.js";
import { Icon } from "./icon.js";

interface Toast {
  text: string;
  failed?: boolean;
  /** It says that the gateway is away, so it goes when that is back. */
  outage?: boolean;
  undo?: () => Promise<unknown>;
}

const SHOWN_MS = 6000;
const current = new Store<Toast | null>(null);

/** A failure, or an offer to undo, stays until it is dismissed. */
export function toast(next: Toast): void {
  current.set(next);
  if (!next.failed && !next.undo) setTimeout(() => current.get() === next && current.set(null), SHOWN_MS);
}

/** For an action with no place of its own to show a failure. */
export function attempt(action: () => Promise<unknown>): void {
  action().catch((error: unknown) =>
    toast({ text: messageOf(error), failed: true, outage: codeOf(error) === "unavailable" }),
  );
}

export function dismiss(): void {
  current.set(null);
}

export function dismissOutage(): void {
  if (current.get()?.outage) dismiss();
}

export function Toaster(): ReactNode {
  const shown = useStore(current);
  const undo = (): void => {
    dismiss();
    if (shown?.undo) attempt(shown.undo);
  };
  return (
    <div role="status">
      {shown && (
        <div className="card row toast">
          <Icon name={shown.failed ? "alert" : "done"} />
          <p>{shown.text}</p>
          {shown.undo && (
            <button type="button" className="button" onClick={undo}>
              Undo
            </button>
          )}
          <button type="button" className="icon-button" aria-label="Dismiss" onClick={dismiss}>
            <Icon name="close" />
          </button>
        </div>
      )}
    </div>
  );
}
