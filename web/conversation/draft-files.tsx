import type { ReactNode } from "react";
import type { Identity } from "../../src/api/views.js";
import { draftOf, saveDraft } from "../state/drafts.js";
import type { KeptFile } from "../state/memory.js";
import { useWorkspace } from "../state/workspace.js";
import { IconButton } from "../ui/controls.js";
import { size } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { toast } from "../ui/toast.js";

function refusalOf(file: File, others: readonly KeptFile[], { limits }: Identity): string | undefined {
  const is = `${file.name} was not attached: it is ${size(file.size)}`;
  if (file.size > limits.attachmentBytes) return `${is}, and a file may have at most ${size(limits.attachmentBytes)}.`;
  // Files travel as base64, which is a third longer.
  const room = (limits.requestBytes * 3) / 4;
  const total = others.reduce((sum, { bytes }) => sum + bytes, file.size);
  return total > room ? `${is}, and one message's files may have at most ${size(room)} together.` : undefined;
}

/** Adds files to a draft, and refuses at once those that the gateway would. */
export function useAttach(session: string | null, before: () => void): (chosen: FileList | null) => void {
  const { memory, me } = useWorkspace();
  return (chosen) => {
    before();
    const refusals: string[] = [];
    for (const given of chosen ?? []) {
      const { files } = draftOf(memory, session);
      const refusal = refusalOf(given, files, me);
      if (refusal) {
        refusals.push(refusal);
        continue;
      }
      const { file, saved } = memory.keepFile(given, given.name || "pasted");
      saveDraft(memory, session, { files: [...files, file] });
      void saved.then(
        (ok) => ok || toast({ text: `The browser can't store ${file.name}, so a reload would lose it.` }),
      );
    }
    if (refusals.length > 0) toast({ text: refusals.join(" "), failed: true });
  };
}

export function DraftFiles({ session, files }: { session: string | null; files: readonly KeptFile[] }): ReactNode {
  const { memory } = useWorkspace();
  if (files.length === 0) return null;
  const remove = (file: KeptFile): void => {
    saveDraft(memory, session, { files: files.filter((other) => other !== file) });
    memory.dropFiles([file]);
  };
  return (
    <ul className="attachments">
      {files.map((file) => (
        <li key={file.id} className="row chip">
          <Icon name="file" />
          <span className="clip">{file.name}</span>
          <IconButton icon="close" label={`Remove ${file.name}`} onClick={() => remove(file)} />
        </li>
      ))}
    </ul>
  );
}
