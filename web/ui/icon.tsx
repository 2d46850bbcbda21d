import type { ReactNode } from "react";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";

const PATHS = {
  alert: `${RING}M8 4.75V8.5M8 11v.1`,
  attach: "M11 5v5.5a3 3 0 0 1-6 0V4a2 2 0 0 1 4 0v6.25a1 1 0 0 1-2 0V5",
  back: "M13 8H3M7 4 3 8l4 4",
  bell: "M4 11.25V7a4 4 0 0 1 8 0v4.25M2.5 11.25h11M6.75 13.75h2.5",
  check: "m3 8.5 3.25 3.25L13 4.5",
  chevron: "m6 4 4 4-4 4",
  circle: RING,
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  close: "m4 4 8 8M12 4l-8 8",
  copy: "M5.75 5.75h8v8h-8zM3.5 10.25H2.25v-8h8V3.5",
  done: `${RING}M5.5 8.25 7.25 10l3.25-3.75`,
  down: "M8 3v10M4 9l4 4 4-4",
  file: "M3.25 1.75h6l3.5 3.5v9h-9.5zM9 2v3.5h3.5",
  folder: "M1.75 3.25h4.5l1.5 1.75h6.5v7.75H1.75z",
  fork: "M4.5 2.5v11M11.5 2.5V5c0 3-7 2-7 6M9.5 4.25l2-2 2 2",
  half: `${RING}M8 4.5v7a3.5 3.5 0 0 0 0-7`,
  leave: "M6.5 2.25h-4v11.5h4M6.5 8h7.25M11 5.25 13.75 8 11 10.75",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  moon: "M13.5 9.75A5.9 5.9 0 0 1 6.25 2.5a5.9 5.9 0 1 0 7.25 7.25",
  pane: "M1.75 2.75h12.5v10.5H1.75zM9.75 2.75v10.5",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  pencil: "m2.5 13.5.75-3.25 8-8 2.5 2.5-8 8zM9.5 4l2.5 2.5",
  pin: "M5 2.25h6M6 2.25V7L3.75 10h8.5L10 7V2.25M8 10v4",
  play: "M4.75 3v10l8-5z",
  plus: "M8 3v10M3 8h10",
  rewind: "M2.5 6.25h7.25a3.5 3.5 0 0 1 0 7H6M5.5 3.25l-3 3 3 3",
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5 4.75 4.75 0 0 0 0-9.5M10.5 10.5l3.25 3.25",
  send: "M8 13V3M4 7l4-4 4 4",
  stop: "M4.25 4.25h7.5v7.5h-7.5z",
  trash: "M2.5 4.25h11M6 4V2.25h4V4M3.75 4.5l.75 9.25h7l.75-9.25",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Spinner(): ReactNode {
  return <span className="spinner" aria-hidden="true" />;
}
