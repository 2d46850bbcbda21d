import type { McpServer } from "@agentclientprotocol/sdk";

function byName(pairs: readonly { name: string; value: string }[]): Record<string, string> {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, value]));
}

function entryOf(server: McpServer): object {
  if ("command" in server) return { command: server.command, args: server.args, env: byName(server.env) };
  // An entry of a type that is not known gets a warning when the session next runs.
  return "headers" in server ? { type: server.type, url: server.url, headers: byName(server.headers) } : server;
}

/** An editor's servers, as the `mcpServers` setting would have them. */
export function entriesOf(servers: readonly McpServer[]): Record<string, object> {
  return Object.fromEntries(servers.map((server) => [server.name, entryOf(server)]));
}
