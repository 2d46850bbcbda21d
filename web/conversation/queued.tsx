import type { ReactNode } from "react";
import type { ChangeQueue } from "../../src/api/requests.js";
import { mentionsIn } from "../../src/api/typed-text.js";
import type { Message } from "../../src/client/index.js";
import { restoreDraft } from "../state/drafts.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { attempt } from "../ui/toast.js";

function standingOf({ held, steers }: Message): string {
  if (held) return "Held: it runs only if you send it";
  return steers ? "Steering: the agent reads it at its next step" : "Queued";
}

/** Where a message that the agent has not taken stands, and what can still be done with it. */
export function Queued({ session, message }: { session: string; message: Message }): ReactNode {
  const { client, memory } = useWorkspace();
  const { seq, text, attachments = [], held, role } = message;
  const change = (to: ChangeQueue["change"]): Promise<unknown> =>
    client.changeQueue(session, { input: seq, change: to });
  // It is held before it is copied and withdrawn after, so at no point can it both run and be edited, or be lost.
  const edit = async (): Promise<void> => {
    await change("held");
    // Sending attaches what the text mentions again.
    const mentioned = mentionsIn(text).flat();
    const own = attachments.flatMap(({ name }, index) => (mentioned.includes(name) ? [] : index));
    const contents = await Promise.all(own.map((index) => client.content(session, seq, index)));
    const kept = contents.map(({ bytes, mediaType: type, name }) =>
      memory.keepFile(new Blob([new Uint8Array(bytes)], { type }), name),
    );
    await Promise.all(kept.map(({ saved }) => saved));
    const files = kept.map(({ file }) => file);
    restoreDraft(memory, session, text, files);
    document.querySelector<HTMLElement>(".composer textarea")?.focus();
    await change("withdrawn");
  };
  return (
    <div className="caption queued">
      <p>{standingOf(message)}</p>
      {held && <Button onClick={() => attempt(() => change("released"))}>Send now</Button>}
      {role === "user" && (
        <Button tone="quiet" onClick={() => attempt(edit)}>
          Edit
        </Button>
      )}
      <Button tone="quiet" onClick={() => attempt(() => change("withdrawn"))}>
        Withdraw
      </Button>
    </div>
  );
}
