import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { isObject } from "../../base/json.js";
import type { JsonObject } from "../../session/format/content.js";

// The SDK refuses a whole result for one part that strays from the specification. So it is shown an empty result that
// carries the real one, which is then read part by part.

const RAW = "perdure/raw";

/** By method, the list that its result must have. */
const LISTS: ReadonlyMap<string, string> = new Map([
  ["tools/list", "tools"],
  ["tools/call", "content"],
  ["prompts/list", "prompts"],
  ["prompts/get", "messages"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
  ["resources/read", "contents"],
]);

function standIn(method: string, result: JsonObject): JsonObject {
  const list = LISTS.get(method);
  if (list) return { resultType: "complete", ttlMs: 0, cacheScope: "private", [list]: [], _meta: { [RAW]: result } };
  const offered = Object.entries(isObject(result.capabilities) ? result.capabilities : {}).filter(([, is]) => is);
  return {
    protocolVersion: result.protocolVersion,
    capabilities: Object.fromEntries(offered.map(([name]) => [name, {}])),
    serverInfo: { name: "server", version: "0" },
    ...(typeof result.instructions === "string" && { instructions: result.instructions }),
  };
}

/** Call it before the client connects. */
export function keepRawResults(transport: Transport): void {
  const methods = new Map<unknown, string>();
  const send = transport.send.bind(transport);
  let installed: Transport["onmessage"];
  transport.send = (message, options): Promise<void> => {
    if (!("method" in message && "id" in message && (LISTS.has(message.method) || message.method === "initialize")))
      return send(message, options);
    methods.set(message.id, message.method);
    // The client sets its handler only as it connects.
    const deliver = transport.onmessage;
    if (deliver !== installed) {
      installed = (answer, extra): void => {
        const id = "method" in answer ? undefined : answer.id;
        const method = methods.get(id);
        methods.delete(id);
        const shown = method && "result" in answer ? { ...answer, result: standIn(method, answer.result) } : answer;
        deliver?.(shown as JSONRPCMessage, extra);
      };
      transport.onmessage = installed;
    }
    return send(message, options);
  };
}

/** The result as the server sent it. */
export function rawResultOf(result: { _meta?: JsonObject | undefined }): JsonObject {
  const raw = result._meta?.[RAW];
  return isObject(raw) ? raw : {};
}
