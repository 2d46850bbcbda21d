import { messageOf } from "../../base/errors.js";
import { outgoing } from "../../base/network/outgoing.js";
import { proxiesIn } from "../../base/network/proxies.js";
import type { Settings } from "../../config/settings.js";
import { openBlobs } from "../../runtime/storage.js";
import { expanded, type Server, serversIn } from "../../tools/mcp/entry.js";
import { type Check, failed, ok, warning } from "./check.js";

function checkProxy({ env }: Settings): Check[] {
  try {
    const proxies = proxiesIn(env);
    if (!proxies) return [];
    const route = (address: string): string => (address ? `through ${new URL(address).host}` : "direct");
    const except = proxies.noProxy ? `, except to ${proxies.noProxy}` : "";
    const found = `https goes ${route(proxies.httpsProxy)} and http ${route(proxies.httpProxy)}${except}`;
    const range = proxies.noProxy.split(/[,\s]/).find((entry) => entry.includes("/"));
    const fix = `NO_PROXY takes no range such as ${range}. Name each host or address in it that Perdure calls.`;
    return [range ? warning("proxy", found, fix) : ok("proxy", found)];
  } catch (error) {
    return [failed("proxy", "No outgoing call can be made.", messageOf(error))];
  }
}

async function checkBucket(settings: Settings): Promise<Check> {
  try {
    // A listing, since asking for one object can't tell a missing bucket from a missing object.
    for await (const _ of (await openBlobs(settings)).list()) break;
    return ok("s3", "the bucket answers");
  } catch (error) {
    return failed("s3", "The bucket can't be used.", messageOf(error));
  }
}

async function checkMcpServer(settings: Settings, { name, entry }: Server): Promise<Check> {
  const { connect } = await import("../../tools/mcp/connection.js");
  try {
    const connection = await connect(expanded(entry, settings.env), {
      name,
      home: settings.home,
      hide: () => {},
      workspace: () => Promise.reject(new Error("only a remote server is tried")),
      maxMessageBytes: settings.limits.outputBytes,
      fetch: outgoing(settings).fetch,
      signal: new AbortController().signal,
    });
    await connection.close();
    return ok("mcp", `${name} answers`);
  } catch (error) {
    return failed("mcp", `${name}: ${messageOf(error)}`, "Check its url and headers, and the network.");
  }
}

/** With `connect`, the S3 bucket and the remote MCP servers in the settings are tried. */
export function checkNetwork(settings: Settings, connect: boolean): Promise<Check[]> {
  const remote = serversIn(settings.mcpServers, "config.json", []).filter(({ entry }) => entry.type !== "stdio");
  return Promise.all([
    ...checkProxy(settings),
    ...(connect && settings.blobUrl?.startsWith("s3:") ? [checkBucket(settings)] : []),
    ...(connect ? remote.map((server) => checkMcpServer(settings, server)) : []),
  ]);
}
