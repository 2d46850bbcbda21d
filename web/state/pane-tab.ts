import { go, panes } from "./navigation.js";
import { store, stored } from "./storage.js";
import { Store } from "./store.js";

export const PANE_TABS = ["Files", "Changes", "Timeline", "Shell", "Forks"] as const;
type Tab = (typeof PANE_TABS)[number];

// The tab outlasts a switch of session and a reload, but going to a file always shows that file.
let lastFile = panes.get().file;
export const paneTab = new Store<Tab>((!lastFile && PANE_TABS.find((tab) => tab === stored("tab"))) || "Files");
let lastSession = panes.get().session;
panes.subscribe(() => {
  const { session, file } = panes.get();
  if (file && (file !== lastFile || session === lastSession)) choosePaneTab("Files");
  [lastSession, lastFile] = [session, file];
});

export function choosePaneTab(tab: Tab): void {
  paneTab.set(tab);
  store("tab", tab);
}

export function openPane(tab: Tab): void {
  go({ file: "" });
  choosePaneTab(tab);
}
