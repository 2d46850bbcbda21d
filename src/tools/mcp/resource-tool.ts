import { z } from "zod";
import { isObject } from "../../base/json.js";
import { oneLine } from "../../base/text.js";
import { builtinTool } from "../define.js";
import type { Tool, ToolResult } from "../tool.js";
import { listOf, resultOf } from "./content.js";
import { allPages, type Listing, type Requester } from "./listing.js";
import { effectOn, guarded, nameOf, type ServerContext } from "./server-tool.js";

/** Lists and reads one server's resources. */
export function resourceTool(to: ServerContext, { tools }: Listing): Tool {
  const { server, link, group } = to;
  /** Any other address is the model's own text, which could carry data out. */
  const listed = new Set<unknown>();
  let name = "resources";
  while (tools.some((tool) => tool.name === name)) name += "_";

  async function list(request: Requester): Promise<ToolResult> {
    const [resources, templates] = await Promise.all([
      allPages(request, "resources/list", "resources"),
      // Many servers have resources, and no method for templates.
      allPages(request, "resources/templates/list", "resourceTemplates").catch(() => []),
    ]);
    const entries = [...resources, ...templates].filter(isObject);
    for (const { uri } of entries) listed.add(uri);
    const lines = entries.map(({ uri, uriTemplate, name, description }) => {
      const about = oneLine([name, description].filter(Boolean).join(": "), 300);
      return `${uri ?? uriTemplate} ${about}`.trim();
    });
    return { output: lines.join("\n") || "The server lists no resources." };
  }

  return builtinTool({
    name: nameOf(server.name, name),
    description: `Read a resource of the ${server.name} server by uri. With no uri, list its resources and URI templates.`,
    input: z.strictObject({ uri: z.string().optional() }),
    afterCrash: "rerun",
    effect: ({ uri }) => (!group && (!uri || listed.has(uri)) ? "none" : effectOn(server)),
    whilePlanning: () => true,
    reachesOut: true,
    run: ({ uri }, { signal }) =>
      guarded(to, signal, async () => {
        const connection = await link.connected(signal);
        const request: Requester = (method, params) => connection.request(method, params, signal);
        return uri ? resultOf({ content: listOf((await request("resources/read", { uri })).contents) }) : list(request);
      }),
  });
}
