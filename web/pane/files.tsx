import { type ReactNode, useState } from "react";
import type { DirectoryEntry, FileView } from "../../src/api/workspace-views.js";
import type { Session } from "../../src/client/index.js";
import { Code, languageOf } from "../ui/code.js";
import { Button, Link } from "../ui/controls.js";
import { baseName, count, size } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Await, Empty } from "../ui/states.js";
import { useFiles } from "./use-files.js";

const FIRST_ENTRIES = 500;

function Crumbs({ session, path }: { session: Session; path: string }): ReactNode {
  const names = path.split("/").filter(Boolean);
  return (
    <nav className="crumbs" aria-label="Path">
      <Link to={{ file: "" }} title={session.workspace}>
        {session.project ? baseName(session.project.root) : "workspace"}
      </Link>
      {names.map((name, at) => {
        const file = names.slice(0, at + 1).join("/");
        return (
          <span key={file}>
            <Icon name="chevron" />
            {at === names.length - 1 ? <strong>{name}</strong> : <Link to={{ file }}>{name}</Link>}
          </span>
        );
      })}
    </nav>
  );
}

/** With `onOpen`, an entry opens in place and the address stays. */
type ListingProps = { path: string; entries: readonly DirectoryEntry[]; onOpen?(path: string): void };

function Listing({ path, entries, onOpen }: ListingProps): ReactNode {
  const [all, setAll] = useState(false);
  if (entries.length === 0) return <Empty icon="folder" title="This directory is empty" />;
  const isFolder = (entry: DirectoryEntry): number => Number(entry.kind === "directory");
  const sorted = entries.toSorted((a, b) => isFolder(b) - isFolder(a) || a.name.localeCompare(b.name));
  return (
    <>
      <ul className="listing">
        {sorted.slice(0, all ? undefined : FIRST_ENTRIES).map(({ name, kind, bytes }) => {
          const file = path === "" ? name : `${path.replace(/\/$/, "")}/${name}`;
          const label = (
            <>
              <Icon name={kind === "directory" ? "folder" : "file"} />
              <span className="clip grow">{name}</span>
              {kind !== "directory" && <span className="muted">{kind === "file" ? size(bytes) : "link"}</span>}
            </>
          );
          return (
            <li key={name}>
              {onOpen ? (
                <button type="button" className="row entry" onClick={() => onOpen(file)}>
                  {label}
                </button>
              ) : (
                <Link className="row entry" to={{ file }}>
                  {label}
                </Link>
              )}
            </li>
          );
        })}
      </ul>
      {!all && entries.length > FIRST_ENTRIES && (
        <Button onClick={() => setAll(true)}>Show {count(entries.length - FIRST_ENTRIES, "more file")}</Button>
      )}
    </>
  );
}

function Content({ view }: { view: Extract<FileView, { kind: "file" }> }): ReactNode {
  const { path, text, bytes, truncated } = view;
  if (text === null) return <Empty icon="file" title={`A binary file of ${size(bytes)}`} />;
  if (text === "") return <Empty icon="file" title="This file is empty" />;
  const body = text.replace(/\r\n?/g, "\n").replace(/\n$/, "");
  const numbers = body.split("\n").map((_line, at) => at + 1);
  return (
    <>
      <div className="source">
        <pre className="muted gutter" aria-hidden="true">
          {numbers.join("\n")}
        </pre>
        <Code text={body} language={languageOf(path)} />
      </div>
      {truncated && <p className="note">This is only the start of a file of {size(bytes)}.</p>}
    </>
  );
}

export function FileOrListing({ view, ...place }: { view: FileView } & Omit<ListingProps, "entries">): ReactNode {
  return view.kind === "file" ? <Content view={view} /> : <Listing entries={view.entries} {...place} />;
}

export function Files({ session, path: given }: { session: Session; path: string }): ReactNode {
  // Models often write a path in full.
  const root = [session.workspace, session.project?.root].find((each) => each && given.startsWith(`${each}/`));
  const path = root ? given.slice(root.length + 1) : given;
  const loaded = useFiles(`${session.id} ${path}`, (client) => client.file(session.id, path), session.head);
  return (
    <>
      <Crumbs session={session} path={path} />
      {loaded.missing ? (
        <Empty icon="search" title="This session has no such file" />
      ) : (
        <Await loaded={loaded}>{(view) => <FileOrListing view={view} path={path} />}</Await>
      )}
    </>
  );
}
