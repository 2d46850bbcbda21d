import { type ReactNode, useEffect, useState } from "react";
import type { ShownFile } from "../../src/api/views.js";
import type { Client } from "../../src/client/index.js";
import type { Attachment } from "../../src/session/format/content.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { size } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { attempt } from "../ui/toast.js";

/** SVG is left out, since it can hold script. */
const SHOWN = new Set(["image/png", "image/jpeg", "image/gif", "image/webp"]);

const GIVEN = { part: "The model got only its start and end", nothing: "The model was not given this" };

/** Saves it as plain bytes, so that nothing in it can open as a page of this origin. */
export async function download(client: Client, session: string, seq: number, index?: number): Promise<void> {
  const { bytes, name } = await client.content(session, seq, index);
  const href = URL.createObjectURL(new Blob([new Uint8Array(bytes)], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name || "output.txt" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

interface Place {
  session: string;
  seq: number;
}

function Picture({ session, seq, index, file }: Place & { index: number; file: Attachment }): ReactNode {
  const bytes = useLoad(file.blob, (client) => client.content(session, seq, index)).value?.bytes;
  const [address, setAddress] = useState<string>();
  useEffect(() => {
    if (!bytes) return undefined;
    const made = URL.createObjectURL(new Blob([new Uint8Array(bytes)], { type: file.mediaType }));
    setAddress(made);
    return () => URL.revokeObjectURL(made);
  }, [bytes, file.mediaType]);
  return <img src={address} alt={file.name} width={file.width} height={file.height} />;
}

export function Attachments({ session, seq, files }: Place & { files: readonly ShownFile[] }): ReactNode {
  const { client } = useWorkspace();
  return (
    <ul className="attachments">
      {files.map((file, index) => (
        <li key={index}>
          <button
            type="button"
            className={SHOWN.has(file.mediaType) ? "picture" : "row chip"}
            title={`Download ${file.name}`}
            onClick={() => attempt(() => download(client, session, seq, index))}
          >
            {SHOWN.has(file.mediaType) ? (
              <Picture session={session} seq={seq} index={index} file={file} />
            ) : (
              <>
                <Icon name="file" />
                <span className="clip">{file.name}</span>
                <span className="muted">{size(file.bytes)}</span>
              </>
            )}
          </button>
          {file.given && <p className="caption not-given">{GIVEN[file.given]}</p>}
        </li>
      ))}
    </ul>
  );
}
