import type { ReactNode } from "react";

export function Terms({ className, terms }: { className: string; terms: readonly [string, string][] }): ReactNode {
  return (
    <dl className={className}>
      {terms.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
