import { type ReactNode, useEffect, useState } from "react";
import logo from "../icon.svg";
import { askForNotices, noticePermission } from "../state/attention.js";
import { auth, signOut } from "../state/auth.js";
import { VISITOR } from "../state/mount.js";
import { openProject, searchWanted } from "../state/navigation.js";
import { useStore } from "../state/store.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { IconButton, Link, Tabs } from "../ui/controls.js";
import { Icon } from "../ui/icon.js";
import { attempt } from "../ui/toast.js";
import { Approvals } from "./approvals.js";
import { Projects } from "./projects.js";
import { RulesButton } from "./rules.js";
import { Schedules } from "./schedules.js";
import { Sessions } from "./sessions.js";
import { ThemePicker } from "./theme.js";

const TABS = ["Sessions", "Schedules", "Projects"] as const;

function Account(): ReactNode {
  const { me, memory } = useWorkspace();
  const now = auth.get();
  return (
    <div className="row account">
      <p className="clip grow muted">
        Signed in as <strong>{me.owner}</strong>
      </p>
      {now.state === "in" && now.account.token !== VISITOR && (
        <IconButton icon="leave" label="Sign out" onClick={() => attempt(() => signOut(memory))} />
      )}
    </div>
  );
}

export function Rail({ onClose }: { onClose?: () => void }): ReactNode {
  const { list } = useWorkspace();
  const [chosen, setTab] = useState<(typeof TABS)[number]>(openProject.get() === null ? "Sessions" : "Projects");
  const { sessions } = useStore(list);
  // A project at work changes sessions. Only the admin has projects, so a refusal just leaves the tab out.
  const revision = chosen === "Projects" ? sessions : sessions?.length;
  const projects = useLoad("projects", (client) => client.projects(), revision).value;
  const tabs = TABS.filter((name) => name !== "Projects" || projects !== undefined);
  const tab = tabs.includes(chosen) ? chosen : "Sessions";
  const searching = useStore(searchWanted);
  const mayAsk = useStore(noticePermission) === "default";
  useEffect(() => {
    if (searching) setTab("Sessions");
  }, [searching]);
  return (
    <nav className="rail" aria-label="Workspace">
      <div className="row brand">
        <img src={logo} alt="" width={22} height={22} />
        <strong>Perdure</strong>
        <Link className="button" to={{ session: null }} aria-label="New session">
          <Icon name="plus" /> New
        </Link>
        {onClose && <IconButton icon="close" label="Close" onClick={onClose} />}
      </div>
      <Approvals />
      <Tabs label="Lists" tabs={tabs} current={tab} onChange={setTab}>
        {tab === "Sessions" && <Sessions />}
        {tab === "Schedules" && <Schedules />}
        {tab === "Projects" && <Projects projects={projects ?? []} />}
      </Tabs>
      <div className="rail-foot">
        <ThemePicker />
        {mayAsk && (
          <IconButton icon="bell" label="Notify me when a session waits" onClick={() => attempt(askForNotices)} />
        )}
        <RulesButton />
        <Account />
      </div>
    </nav>
  );
}
