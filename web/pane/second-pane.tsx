import type { ReactNode } from "react";
import type { Session } from "../../src/client/index.js";
import type { Feed } from "../state/feed.js";
import { go, panes } from "../state/navigation.js";
import { store, stored } from "../state/storage.js";
import { Store, useStore } from "../state/store.js";
import { IconButton, Tabs } from "../ui/controls.js";
import { Changes } from "./changes.js";
import { Files } from "./files.js";
import { Forks } from "./forks.js";
import { Shell } from "./shell.js";
import { Timeline } from "./timeline.js";

const TABS = ["Files", "Changes", "Timeline", "Shell", "Forks"] as const;
type Tab = (typeof TABS)[number];

// The tab outlasts a switch of session and a reload, but going to a file always shows that file.
let lastFile = panes.get().file;
const current = new Store<Tab>((!lastFile && TABS.find((tab) => tab === stored("tab"))) || "Files");
let lastSession = panes.get().session;
panes.subscribe(() => {
  const { session, file } = panes.get();
  if (file && (file !== lastFile || session === lastSession)) choose("Files");
  [lastSession, lastFile] = [session, file];
});

function choose(tab: Tab): void {
  current.set(tab);
  store("tab", tab);
}

export function openPane(tab: Tab): void {
  go({ file: "" });
  choose(tab);
}

export function SecondPane({ session, feed, file }: { session: Session; feed: Feed; file: string }): ReactNode {
  const tab = useStore(current);
  const close = <IconButton icon="close" label="Close the pane" onClick={() => go({ file: null })} />;
  return (
    <aside className="pane" aria-label="The session's workspace">
      <Tabs label="Views" tabs={TABS} current={tab} onChange={choose} extra={close}>
        {tab === "Files" && <Files session={session} path={file} />}
        {tab === "Changes" && <Changes session={session} />}
        {tab === "Timeline" && <Timeline session={session} />}
        {tab === "Shell" && <Shell session={session} feed={feed} />}
        {tab === "Forks" && <Forks session={session} />}
      </Tabs>
    </aside>
  );
}
