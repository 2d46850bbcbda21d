import type { ReactNode } from "react";
import type { Approve } from "../../src/session/format/state.js";

const LABELS: Record<Approve, string> = {
  ask: "Asks first",
  sandbox: "Asks outside the sandbox",
  auto: "Never asks",
  plan: "Plans first",
};

/** With no `value`, the gateway and the project choose. */
export function ModePicker({ value, onChange }: { value?: Approve; onChange(mode: Approve): void }): ReactNode {
  return (
    <select
      className="picker"
      aria-label="Approvals"
      value={value ?? ""}
      onChange={({ target }) => onChange(target.value as Approve)}
    >
      {value === undefined && <option value="">Usual approvals</option>}
      {Object.entries(LABELS).map(([mode, label]) => (
        <option key={mode} value={mode}>
          {label}
        </option>
      ))}
    </select>
  );
}
