import type { ReactNode } from "react";
import type { Session } from "../../src/client/index.js";
import type { Feed } from "../state/feed.js";
import { go } from "../state/navigation.js";
import { choosePaneTab, PANE_TABS, paneTab } from "../state/pane-tab.js";
import { useStore } from "../state/store.js";
import { IconButton, Tabs } from "../ui/controls.js";
import { Changes } from "./changes.js";
import { Files } from "./files.js";
import { Forks } from "./forks.js";
import { Shell } from "./shell.js";
import { Timeline } from "./timeline.js";

export function SecondPane({ session, feed, file }: { session: Session; feed: Feed; file: string }): ReactNode {
  const tab = useStore(paneTab);
  const close = <IconButton icon="close" label="Close the pane" onClick={() => go({ file: null })} />;
  return (
    <aside className="pane" aria-label="The session's workspace">
      <Tabs label="Views" tabs={PANE_TABS} current={tab} onChange={choosePaneTab} extra={close}>
        {tab === "Files" && <Files session={session} path={file} />}
        {tab === "Changes" && <Changes session={session} />}
        {tab === "Timeline" && <Timeline session={session} />}
        {tab === "Shell" && <Shell session={session} feed={feed} />}
        {tab === "Forks" && <Forks session={session} />}
      </Tabs>
    </aside>
  );
}
