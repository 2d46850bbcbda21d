import { defineConfig } from "vite";
import { BUILTIN_TOOLS } from "../src/tools/builtin.js";

export default defineConfig({
  base: "/workspace/",
  define: { TOOL_DISPLAYS: Object.fromEntries(BUILTIN_TOOLS.map(({ name, display }) => [name, display])) },
  build: {
    // The content security policy allows no data: address.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
  },
});
