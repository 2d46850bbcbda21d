import { defineConfig } from "vite";
import { BUILTIN_TOOLS } from "../src/tools/builtin.js";
import { presentPlanTool } from "../src/tools/present-plan.js";

export default defineConfig({
  // Assets find each other by relative addresses, and the gateway writes the page's own for its base path.
  base: "./",
  define: {
    TOOL_DISPLAYS: Object.fromEntries([...BUILTIN_TOOLS, presentPlanTool].map(({ name, display }) => [name, display])),
  },
  build: {
    // The content security policy allows no data: address.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
  },
});
