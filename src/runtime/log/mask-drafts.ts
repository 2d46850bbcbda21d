import type { Delta } from "../../session/format/content.js";
import { type Mask, unfinishedSecretAt } from "../../session/format/mask.js";
import type { Interceptor } from "../effects.js";

/**
 * Followers see a reply before the writer has masked it, and in pieces that can split a key. So the end of a piece is
 * held back for as long as it may be the start of one.
 */
export function maskDrafts(secrets: readonly string[], mask: Mask): Interceptor {
  return {
    async model(call, next) {
      const { onDelta } = call.request;
      // A conversation that its caller holds is not stored, and is passed on as it is.
      if (!onDelta || !call.header) return next(call);
      let held: Delta = { kind: "text", text: "" };
      const release = (end: number): void => {
        const { kind, text } = held;
        held = { kind, text: text.slice(end) };
        if (end > 0) onDelta({ kind, text: mask(text.slice(0, end)) });
      };
      const take = ({ kind, text: more }: Delta): void => {
        if (kind !== held.kind) release(held.text.length);
        const text = held.text + more;
        held = { kind, text };
        const end = unfinishedSecretAt(text, secrets);
        // The end of one secret can look like the start of another.
        if (end === text.length || mask(text.slice(0, end)) + mask(text.slice(end)) === mask(text)) release(end);
      };
      const outcome = await next({ ...call, request: { ...call.request, onDelta: take } });
      if (outcome.kind === "reply") release(held.text.length);
      return outcome;
    },
  };
}
