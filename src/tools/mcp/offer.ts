import { head } from "../../base/text.js";
import type { Model } from "../../model/model.js";
import { roomOf } from "../../session/context/tokens.js";
import type { Tool } from "../tool.js";
import type { Mcp } from "./index.js";
import { withSearch } from "./on-demand.js";

/** What a model is given of the servers: the tools that its session may use, and their servers' instructions. */
export function offerOf(
  mcp: Mcp,
  mayUse: (tool: Tool) => boolean,
  model: Model,
): { tools: readonly Tool[]; instructions: string } {
  const speaking = mcp.servers.filter(({ listing, tools }) => listing.instructions.trim() && tools.some(mayUse));
  const room = Math.floor(roomOf(model) / speaking.length);
  const sections = speaking.map(({ server, listing, mask }) => {
    const whole = mask(listing.instructions.trim());
    const cut = whole.length > room ? "\n[The rest is left out.]" : "";
    return `The MCP server "${server.name}" says this about its tools:\n${head(whole, room)}${cut}`;
  });
  return { tools: withSearch(mcp.tools.filter(mayUse), model.window), instructions: sections.join("\n\n") };
}
