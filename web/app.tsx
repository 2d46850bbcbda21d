import { type ReactNode, useEffect, useRef, useState } from "react";
import { isSessionId } from "../src/api/session-id.js";
import { UndoDialog } from "./branching/rewind-dialog.js";
import { NewSession } from "./conversation/new-session.js";
import { Rail } from "./rail/rail.js";
import { SignIn } from "./sign-in.js";
import { useWaitingNotices } from "./state/attention.js";
import { type Account, auth } from "./state/auth.js";
import { openProject, panes, returningTo, searchWanted } from "./state/navigation.js";
import { namesNothing } from "./state/panes.js";
import { useStore } from "./state/store.js";
import { useWorkspace, Workspace, WorkspaceContext } from "./state/workspace.js";
import { OpenRail } from "./top-bar.js";
import { Spinner } from "./ui/icon.js";
import { split } from "./ui/split.js";
import { Loading } from "./ui/states.js";
import { dismiss, dismissOutage, Toaster } from "./ui/toast.js";
import { useMedia } from "./ui/use-media.js";

const sessionViews = import("./session-view.js");
const SessionView = split(sessionViews.then((views) => views.SessionView));
const FindSession = split(sessionViews.then((views) => views.FindSession));
const ProjectPage = split(import("./project/project-page.js").then((views) => views.ProjectPage));

function Current(): ReactNode {
  const { session } = useStore(panes);
  const last = useStore(returningTo);
  const project = useStore(openProject);
  if (project !== null) return <ProjectPage key={project} id={project} />;
  if (last !== null) return <FindSession key={last} reference={last} remembered />;
  if (session === null) return <NewSession />;
  // A link may give a name. The address then takes the id, which no renaming changes.
  return isSessionId(session) ? <SessionView key={session} id={session} /> : <FindSession reference={session} />;
}

function Drawer({ onClose }: { onClose(): void }): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    return panes.subscribe(() => dialog.current?.close());
  }, []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: this is the backdrop, and Escape closes a dialog too
    <dialog
      ref={dialog}
      className="drawer"
      aria-label="Sessions and schedules"
      onClose={({ target }) => target === dialog.current && onClose()}
      onClick={({ target }) => target === dialog.current && dialog.current?.close()}
    >
      <Rail onClose={() => dialog.current?.close()} />
    </dialog>
  );
}

function Notices(): ReactNode {
  const workspace = useWorkspace();
  const broken = useStore(workspace.broken).length > 0;
  useEffect(() => workspace.returns.subscribe(dismissOutage), [workspace]);
  // A toast may name this owner's files, and its Undo has their token.
  useEffect(() => dismiss, []);
  useWaitingNotices();
  return (
    <div className="notices">
      <div role="status">
        {broken && (
          <p className="card row toast outage">
            <Spinner /> Connection lost. Reconnecting…
          </p>
        )}
      </div>
      <Toaster />
      <UndoDialog />
    </div>
  );
}

function open(account: Account): Workspace {
  const workspace = new Workspace(account);
  returningTo.set(namesNothing(location.search) ? workspace.memory.lastSession() : null);
  return workspace;
}

function SignedIn({ account }: { account: Account }): ReactNode {
  const [workspace] = useState(() => open(account));
  const [drawer, setDrawer] = useState(false);
  const { file } = useStore(panes);
  const narrow = useMedia(`(max-width: ${file === null ? 800 : 1180}px)`);
  useEffect(() => {
    const lifetime = new AbortController();
    workspace.start(lifetime.signal);
    return () => lifetime.abort();
  }, [workspace]);
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent): void => {
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      setDrawer(narrow);
      searchWanted.set(true);
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [narrow]);
  return (
    <WorkspaceContext value={workspace}>
      <OpenRail value={narrow ? () => setDrawer(true) : null}>
        <div className="app">
          <button type="button" className="button skip" onClick={() => document.querySelector("textarea")?.focus()}>
            Skip to the message box
          </button>
          {narrow ? drawer && <Drawer onClose={() => setDrawer(false)} /> : <Rail />}
          <Current />
          <Notices />
        </div>
      </OpenRail>
    </WorkspaceContext>
  );
}

export function App(): ReactNode {
  const now = useStore(auth);
  if (now.state === "checking") return <Loading />;
  return now.state === "in" ? <SignedIn key={now.account.token} account={now.account} /> : <SignIn {...now} />;
}
