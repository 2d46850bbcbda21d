import { defineConfig } from "vitest/config";

export default defineConfig({
  // Vite would look for the .js files that an import by name could mean, and the sources are .ts.
  build: { dynamicImportVarsOptions: { exclude: [/./] } },
  test: {
    include: ["src/**/*.test.ts", "web/**/*.test.ts", "test/**/*.test.ts"],
    // These only end a test that hangs. No test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 20 } },
    maxWorkers: 3,
  },
});
