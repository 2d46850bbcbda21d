import { type ReactNode, useMemo, useState } from "react";
import type { Point } from "../../src/api/views.js";
import { age } from "../../src/base/duration.js";
import type { Session } from "../../src/client/index.js";
import { useLoad } from "../state/use-load.js";
import { Button, Link } from "../ui/controls.js";
import { count, titleOf, when } from "../ui/format.js";
import { Icon, type IconName } from "../ui/icon.js";
import { Await } from "../ui/states.js";
import { PointView } from "./point.js";
import { rowsOf, type TreeRow } from "./tree.js";
import { useRelatives } from "./use-relatives.js";

const PAGE = 100;
const LANE = 14;
/** More branches than this side by side share the last column. */
const MOST_LANES = 6;
const MIDDLE = 18;
const ICONS: Partial<Record<Point["kind"], IconName>> = {
  hand_edits: "pencil",
  rewind: "rewind",
  apply: "check",
  fork: "fork",
  files: "file",
  clear: "trash",
};

function Graph({ row: { point, lane, above, below, joining }, lanes }: { row: TreeRow; lanes: number }): ReactNode {
  const x = (column: number): number => (Math.min(column, MOST_LANES - 1) + 0.5) * LANE;
  const tone = (column: number): string | undefined => (column === 0 ? "current" : undefined);
  return (
    <svg className="graph" width={lanes * LANE} aria-hidden="true">
      {above.map((column) => {
        const end = x(joining.includes(column) ? lane : column);
        return (
          <path
            key={`above${column}`}
            className={tone(column)}
            d={`M${x(column)} 0Q${x(column)} ${MIDDLE} ${end} ${MIDDLE}`}
          />
        );
      })}
      {below.map((column) => (
        <line key={column} className={tone(column)} x1={x(column)} x2={x(column)} y1={MIDDLE} y2="100%" />
      ))}
      <circle className={point.abandoned ? undefined : "current"} cx={x(lane)} cy={MIDDLE} r={4} />
    </svg>
  );
}

function Tree({ session, points }: { session: Session; points: readonly Point[] }): ReactNode {
  const [limit, setLimit] = useState(PAGE);
  const [chosen, setChosen] = useState<number>();
  const rows = useMemo(() => rowsOf(points), [points]).slice(0, limit);
  const lanes = Math.min(MOST_LANES, 1 + Math.max(0, ...rows.flatMap(({ lane, above }) => [lane, ...above])));
  const relatives = useRelatives(session).value ?? [];
  const forks = relatives.filter(({ parent }) => parent?.id === session.id);
  const forksOf = Map.groupBy(forks, ({ parent }) => points.findLast(({ seq }) => seq <= (parent?.at ?? 0))?.seq);
  const labelOf = ({ kind, label, to = 0, scope }: Point): string => {
    // A rewind to a turn's last reply keeps that turn, which ends one entry later.
    const target =
      kind === "rewind" && points.find((each) => each.seq === to || (each.kind === "turn" && each.seq === to + 1));
    if (target && target.kind !== "rewind")
      return `Rewound ${scope === "all" ? "" : `the ${scope} `}to “${labelOf(target)}”`;
    const parent = kind === "fork" && relatives.find(({ id }) => label.endsWith(id));
    return parent ? `Forked from ${titleOf(parent)}` : label || "A turn";
  };
  return (
    <>
      <ul className="timeline" aria-label="Points in time, newest first">
        {rows.map((row) => {
          const { point } = row;
          const { seq, kind, at, abandoned } = point;
          const icon = ICONS[kind];
          return (
            <li key={seq} style={{ paddingLeft: lanes * LANE + 4 }}>
              <Graph row={row} lanes={lanes} />
              <button
                type="button"
                className="row entry point"
                aria-expanded={seq === chosen}
                onClick={() => setChosen(seq === chosen ? undefined : seq)}
              >
                {icon && <Icon name={icon} />}
                <span className={`clip grow ${abandoned ? "muted" : ""}`}>{labelOf(point)}</span>
                {abandoned && <span className="tag">left behind</span>}
                <time className="muted" dateTime={at} title={`${when(at)}, entry ${seq}`}>
                  {age(at)}
                </time>
              </button>
              {forksOf.get(seq)?.map((fork) => (
                <Link key={fork.id} className="row offshoot" to={{ session: fork.id }}>
                  <Icon name="fork" />
                  <span className="clip">{fork.name ?? `A fork with ${fork.model}`}</span>
                </Link>
              ))}
              {seq === chosen && <PointView session={session.id} point={point} />}
            </li>
          );
        })}
      </ul>
      {points.length > limit && (
        <Button onClick={() => setLimit(limit + PAGE)}>Show more of {count(points.length, "point")}</Button>
      )}
    </>
  );
}

export function Timeline({ session }: { session: Session }): ReactNode {
  // It reads the whole log, and a run adds no point until it ends.
  const revision = session.status === "running" || session.head;
  const history = useLoad(session.id, (client) => client.history(session.id), revision);
  return (
    <div className="stack pane-body">
      <Await loaded={history}>{({ points }) => <Tree session={session} points={points} />}</Await>
    </div>
  );
}
