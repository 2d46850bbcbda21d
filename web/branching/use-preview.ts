import { useRef, useState } from "react";
import { codeOf } from "../../src/base/errors.js";
import { type Loaded, useLoad } from "../state/use-load.js";

/**
 * A preview that stays as the person saw it, and a way to do exactly that. When the gateway refuses because it has gone
 * stale, the new one takes its place.
 */
export function usePreview<T extends { stamp: string }>(
  key: string,
  load: () => Promise<T>,
): { preview: Loaded<T>; confirm<R>(action: (expect: string) => Promise<R>): Promise<R> } {
  const [round, setRound] = useState(0);
  const current = `${key} ${round}`;
  // A reconnection makes `useLoad` ask again, which must not swap the preview under the pointer.
  const seen = useRef<{ key: string; value: T }>(undefined);
  const preview = useLoad(current, async () => {
    if (seen.current?.key === current) return seen.current.value;
    const value = await load();
    seen.current = { key: current, value };
    return value;
  });
  async function confirm<R>(action: (expect: string) => Promise<R>): Promise<R> {
    if (!preview.value) throw new Error("Wait for the preview first.");
    return action(preview.value.stamp).catch((error: unknown) => {
      if (codeOf(error) === "conflict") setRound(round + 1);
      throw error;
    });
  }
  return { preview: { ...preview, reload: () => setRound(round + 1) }, confirm };
}
