import type { ReactNode } from "react";
import { store, stored } from "../state/storage.js";
import { Store, useStore } from "../state/store.js";
import { Picker } from "../ui/controls.js";

const THEMES = { system: "System theme", light: "Light theme", dark: "Dark theme" };
const theme = new Store("system");

function show(choice: string | null): void {
  theme.set(choice === "light" || choice === "dark" ? choice : "system");
  document.documentElement.dataset.theme = theme.get();
}

show(stored("theme"));

export function ThemePicker(): ReactNode {
  const choose = (choice: string): void => {
    store("theme", choice);
    show(choice);
  };
  return <Picker label="Theme" value={useStore(theme)} options={Object.entries(THEMES)} onChange={choose} />;
}
