import { defineConfig } from "vitest/config";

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

export default defineConfig(({ mode }) => ({
  // Vite would look for the .js files that an import by name could mean, and the sources are .ts.
  build: { dynamicImportVarsOptions: { exclude: [/./] } },
  test: {
    include: mode === "fast" ? FAST : ALL,
    // Loading the runtime anew for each file would take a third of the fast tier's time.
    isolate: mode !== "fast",
    // These only end a test that hangs. No test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 20 } },
    // S3 without keys must never ask a real metadata address.
    env: { AWS_EC2_METADATA_DISABLED: "true" },
    maxWorkers: 3,
  },
}));
