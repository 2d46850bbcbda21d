import { addressOf, type Panes, panesIn, projectIn } from "./panes.js";
import { Store } from "./store.js";

export const panes = new Store(panesIn(location.search));
export const openProject = new Store(projectIn(location.search));

/** The last session, from when a bare `/workspace` opens until the gateway confirms it or the person moves on. */
export const returningTo = new Store<string | null>(null);

/** The entry of a search result that was just opened, until its message is on screen. */
export const sought = new Store<{ session: string; seq: number } | null>(null);

/** Set by the shortcut to search, until the search box has the focus. */
export const searchWanted = new Store(false);

function readAddress(): void {
  returningTo.set(null);
  sought.set(null);
  openProject.set(projectIn(location.search));
  panes.set(panesIn(location.search));
}

export function visit(address: string, how: "push" | "replace" = "push"): void {
  if (how === "replace" || address === location.pathname + location.search) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  readAddress();
}

/** Changes the panes that are named, and keeps the other. */
export function go(change: Partial<Panes>, how?: "replace"): void {
  visit(addressOf({ ...panes.get(), ...change }), how);
}

addEventListener("popstate", readAddress);
