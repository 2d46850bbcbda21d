import { availableParallelism } from "node:os";
import { configDefaults, defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const ALL = ["src/**/*.test.ts", "web/**/*.test.ts", "test/**/*.test.ts"];

/** `npm run test:fast`: what needs no build, browser or server, and takes under 30 seconds together. */
const FAST = [
  "src/{base,api,session,config,runtime,channels,cli}/**/*.test.ts",
  "src/model/*.test.ts",
  "src/store/sqlite/index.test.ts",
  "src/tools/{*,briefing/*}.test.ts",
  "web/**/*.test.ts",
  "test/core/!(providers|compaction).test.ts",
  "test/compatibility/stored-formats.test.ts",
];

/** `npm run test:long`: what starts a cluster, a compiler or dozens of processes. `npm test` leaves it out, and CI runs both. */
const LONG = [
  "test/{cluster,project,types}/*.test.ts",
  "test/cli/{agents,benchmark,serve}.test.ts",
  "test/compatibility/{release-examples,unfinished}.test.ts",
  "test/{channels/crash,docs/examples,serving/support-example,simulation/kills,storage/full-disk}.test.ts",
];

/** These start first, so that no worker is left alone with a long file at the end. */
const LONGEST = /test\/(cluster|channels|docs|simulation|serving|web|project|hosted|cli|chat|sandbox|storage)\//;

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const sorted = await super.sort(files);
    return [true, false].flatMap((long) => sorted.filter(({ moduleId }) => LONGEST.test(moduleId) === long));
  }
}

export default defineConfig(({ mode }) => ({
  // Vite would look for the .js files that an import by name could mean, and the sources are .ts.
  build: { dynamicImportVarsOptions: { exclude: [/./] } },
  test: {
    include: { fast: FAST, long: LONG }[mode] ?? ALL,
    exclude: [...configDefaults.exclude, ...(mode === "usual" ? LONG : [])],
    // Loading and warming up the runtime anew for each file would take a fifth of the time.
    isolate: false,
    // The examples import the built package, which Node loads far sooner than Vite transforms it.
    server: { deps: { external: [/\/dist\/.*\.js$/] } },
    setupFiles: ["test/support/each-file.ts"],
    sequence: { sequencer: LongestFirst },
    // These only end a test that hangs. No test asserts on speed.
    testTimeout: process.env.CHAOS ? 3_600_000 : 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 20 } },
    // S3 without keys must never ask a real metadata address.
    env: { AWS_EC2_METADATA_DISABLED: "true" },
    // Two more than there are cores, since tests also wait for timers and the disk.
    maxWorkers: Math.min(availableParallelism() + 2, 8),
  },
}));
