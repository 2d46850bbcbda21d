import type { ReactNode } from "react";
import type { BurnUpPoint } from "../../src/api/project-views.js";
import { when } from "../ui/format.js";

/** Features that pass, under the line of all features. The drawing stretches, so its labels are outside it. */
export function BurnUp({ points }: { points: readonly BurnUpPoint[] }): ReactNode {
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last) return <p className="card muted">The chart begins with the first run.</p>;
  const start = Date.parse(first.at);
  const duration = Math.max(1, Date.parse(last.at) - start);
  const most = points.reduce((highest, { total }) => Math.max(highest, total), 1);
  const steps = (series: "passing" | "total"): string => {
    const y = (point: BurnUpPoint): number => 100 - (100 * point[series]) / most;
    // The last value keeps a little room, or the final step would lie on the edge.
    const turns = points.map((point) => `H${(97 * (Date.parse(point.at) - start)) / duration}V${y(point)}`);
    return `M0 ${y(first)}${turns.join("")}H100`;
  };
  const label = `Burn-up chart: from ${first.passing} of ${first.total} features passing to ${last.passing} of ${last.total}`;
  return (
    <figure className="card burn-up">
      <figcaption className="row wrap">
        <h2 className="grow">Burn-up</h2>
        <span className="key passing">Passing</span>
        <span className="key total">All features</span>
      </figcaption>
      <div className="meta axis y">
        <span>{most}</span>
        <span>0</span>
      </div>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label={label}>
        <path className="area" d={`${steps("passing")}V100H0z`} />
        <path className="total" d={steps("total")} />
        <path className="passing" d={steps("passing")} />
      </svg>
      <div className="meta axis x">
        <time dateTime={first.at}>{when(first.at)}</time>
        <time dateTime={last.at}>{when(last.at)}</time>
      </div>
    </figure>
  );
}
