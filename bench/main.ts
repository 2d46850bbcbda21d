import { mkdtempSync } from "node:fs";
import { join, resolve } from "node:path";
import { Command, Option } from "commander";
import { hotSpots } from "./hot-spots.js";
import { installPeers, PEER_PACKAGES } from "./install-peers.js";
import { Lab, type Peer } from "./lab.js";
import type { Row } from "./line.js";
import { conditions, publish, type Report } from "./publish.js";
import { checkpoint } from "./rows/checkpoint.js";
import { hosted } from "./rows/hosted.js";
import { diff } from "./rows/large-diff.js";
import { output } from "./rows/large-output.js";
import { fill, growth, scan } from "./rows/large-workspace.js";
import { open } from "./rows/open-session.js";
import { commands, start } from "./rows/program.js";
import { concurrent, disk, flat, fork, hooks, page, sleepers, tracing, turn, waiters, wake } from "./rows/runtime.js";
import { cluster, gateway, state } from "./rows/servers.js";
import { soak } from "./rows/soak.js";
import { SIZES } from "./sizes.js";
import { ROOT } from "./stage.js";
import { table } from "./table.js";

const ROWS: Readonly<Record<string, Row>> = {
  ...{ turn, wake, flat, disk, fork, concurrent, sleepers, waiters, hooks, page, start },
  ...{ commands, checkpoint, state, gateway, cluster, open, diff, tracing, output, hosted },
  ...{ growth, scan, fill },
};

/** Its figures stand in state.md, so `--write` does not wait for it. */
const ELSEWHERE = ["state"];

interface Options {
  peers?: true | string;
  release?: string;
  soak?: boolean;
  size: string;
  json?: boolean;
  write?: boolean;
  profile?: boolean;
  fresh?: boolean;
  cache: string;
}

function among<Name extends string>(what: string, names: readonly string[], known: Record<Name, unknown>): Name[] {
  const unknown = names.find((name) => !Object.hasOwn(known, name));
  if (unknown === undefined) return names as Name[];
  throw new Error(`There is no ${what} "${unknown}". They are: ${Object.keys(known).join(", ")}.`);
}

function peersOf({ peers }: Options): Peer[] {
  return among("peer", peers === true ? Object.keys(PEER_PACKAGES) : (peers?.split(",") ?? []), PEER_PACKAGES);
}

async function run(named: string[], options: Options): Promise<void> {
  const all = Object.keys(ROWS).filter((name) => !(options.write && ELSEWHERE.includes(name)));
  const names = among("row", named.length > 0 || options.soak ? named : all, ROWS);
  const whole = named.length === 0 && (options.soak || options.peers === true) && !options.profile;
  if (options.write && !whole) throw new Error("--write needs --peers or --soak, with no row named and no --profile.");
  const peers = peersOf(options);
  if (peers.length > 0) installPeers();
  const sizes = SIZES[options.size as keyof typeof SIZES];
  const cache = resolve(options.cache);
  const lab = new Lab({
    sizes,
    peers,
    cache,
    release: options.release && resolve(options.release),
    fresh: options.fresh ?? false,
  });
  if (options.profile) lab.profiles = mkdtempSync(join(cache, "profiles-"));

  const report: Report = { conditions: conditions(peers), rows: {} };
  const chosen = Object.entries(ROWS).filter(([name]) => names.includes(name));
  for (const [name, row] of options.soak ? [...chosen, ["soak", soak] as const] : chosen) {
    console.error(`Measuring ${name}…`);
    try {
      report.rows[name] = await row(lab);
    } catch (error) {
      console.error(`The row ${name} failed: ${error instanceof Error ? error.message : error}`);
      process.exitCode = 1;
    }
  }

  const results = Object.values(report.rows);
  const lines = results.flatMap((result) => (typeof result === "string" ? [] : result));
  const printed = results.filter((result) => typeof result === "string");
  const text = [report.conditions, ...(lines.length > 0 ? [table(lines)] : []), ...printed].join("\n\n");
  console.log(options.json ? JSON.stringify(report, null, 2) : text);
  if (lab.profiles) console.error(hotSpots(lab.profiles));
  if (options.write && process.exitCode) console.error("docs/performance.md is unchanged, because a row failed.");
  else if (options.write) publish(report, join(ROOT, "docs"));
}

// Each server that a row starts is ended by a listener of its own.
process.setMaxListeners(0);
// An exit, unlike a signal, removes the run's files.
process.once("SIGINT", () => process.exit(130));
process.once("SIGTERM", () => process.exit(143));

await new Command("npm run bench --")
  .argument("[rows...]", `by default all of: ${Object.keys(ROWS).join(", ")}`)
  .option("--peers [names]", `install and run the peers too, or some of: ${Object.keys(PEER_PACKAGES).join(",")}`)
  .option("--release <directory>", "run a built checkout of an earlier release too")
  .option("--soak", "keep a gateway busy for 5 minutes, in place of the default rows")
  .addOption(new Option("--size <size>", "smaller sizes are for tuning").choices(Object.keys(SIZES)).default("full"))
  .option("--json", "print JSON")
  .option("--write", "rewrite the figures and the chart in docs/performance.md")
  .option("--profile", "write CPU profiles of Perdure, and print where the time went")
  .option("--fresh", "prepare Perdure's homes anew")
  .option("--cache <directory>", "for prepared homes and the run's files", join(ROOT, "bench", ".cache"))
  .action(run)
  .parseAsync()
  .catch((error: Error) => {
    console.error(error.message);
    process.exitCode = 2;
  });
