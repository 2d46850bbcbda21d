import { z } from "zod";
import { ADMIN } from "../session/format/state.js";
import { builtinTool } from "./define.js";
import type { ToolResult } from "./tool.js";

export const fetchTool = builtinTool({
  name: "fetch",
  description: "Read a public web page as text.",
  input: z.strictObject({ url: z.string().min(1).max(8000) }),
  // A GET can still do something, as an unsubscribe link does.
  afterCrash: "report",
  effect: "outside",
  whilePlanning: () => true,
  subagents: "all",
  display: { kind: "fetch", quiet: true },
  always: ({ url = "" }) => ({
    pattern:
      /^https?:/i.test(url) && URL.canParse(url) ? `fetch from: ${new URL(url).origin}` : `fetch exactly: ${url}`,
  }),
  async check({ url }, { settings, header }): Promise<void> {
    (await import("./web/download.js")).checkAddress(url, settings.fetchPrivate && header.owner === ADMIN);
  },
  async run({ url }, { settings, signal, header }): Promise<ToolResult> {
    const [{ download }, { present }, { webNetwork }] = await Promise.all([
      import("./web/download.js"),
      import("./web/present.js"),
      import("./web/transport.js"),
    ]);
    const isAdmin = header.owner === ADMIN;
    const allowPrivate = settings.fetchPrivate && isAdmin;
    const network = webNetwork({
      env: settings.env,
      // The operator's headers may be credentials.
      httpHeaders: isAdmin ? settings.httpHeaders : {},
      trustsProxy: settings.fetchTrustsProxy || allowPrivate,
    });
    const options = { maxBytes: settings.limits.fetchBytes, timeoutMs: settings.fetchTimeoutMs, allowPrivate, signal };
    return present(await download(url, options, network));
  },
});
