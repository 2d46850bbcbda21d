import type { ReactNode } from "react";
import type { Approve } from "../../src/session/format/state.js";
import { Picker } from "../ui/controls.js";

const LABELS: Record<Approve, string> = {
  ask: "Asks first",
  sandbox: "Asks outside the sandbox",
  auto: "Never asks",
  plan: "Plans first",
};

/** With no `value`, the gateway and the project choose. */
export function ModePicker({ value, onChange }: { value?: Approve; onChange(mode: Approve): void }): ReactNode {
  const options = Object.entries(value === undefined ? { "": "Usual approvals", ...LABELS } : LABELS);
  return <Picker label="Approvals" value={value ?? ""} options={options} onChange={(to) => onChange(to as Approve)} />;
}
