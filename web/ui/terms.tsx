import type { ReactNode } from "react";

export function Terms({ className, terms }: { className?: string; terms: [string, ReactNode][] }): ReactNode {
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
