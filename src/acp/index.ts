import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from "@agentclientprotocol/sdk";
import { type ErrorCode, messageOf, PerdureError } from "../base/errors.js";
import { Editor, type EditorOptions } from "./editor.js";

const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;
const RPC_CODES: Partial<Record<ErrorCode, number>> = {
  invalid: INVALID_PARAMS,
  limit: INVALID_PARAMS,
  not_found: -32002,
};

/** Editors show an error's message, which the SDK would replace with "Internal error". */
function explain(error: unknown): never {
  if (!(error instanceof PerdureError)) throw error;
  throw new RequestError(RPC_CODES[error.code] ?? INTERNAL_ERROR, error.message, { code: error.code });
}

/** Speaks the Agent Client Protocol until `input` ends. */
export async function serveAcp(
  options: EditorOptions & { version: string; input: Readable; output: Writable },
): Promise<void> {
  const editor = new Editor(options);
  const connection = agent({ name: "perdure" })
    .onRequest("initialize", () => ({
      protocolVersion: PROTOCOL_VERSION,
      agentInfo: { name: "perdure", title: "Perdure", version: options.version },
      agentCapabilities: {
        loadSession: true,
        mcpCapabilities: { http: true, sse: true },
        promptCapabilities: { image: true, embeddedContext: true },
        sessionCapabilities: { list: {} },
      },
      authMethods: [],
    }))
    .onRequest("session/new", ({ params, client }) => editor.create(params, client).catch(explain))
    .onRequest("session/list", ({ params }) => editor.list(params).catch(explain))
    .onRequest("session/load", ({ params, client }) => editor.load(params, client).catch(explain))
    .onRequest("session/set_config_option", ({ params }) => editor.configure(params).catch(explain))
    .onRequest("session/set_mode", ({ params }) => editor.setMode(params).catch(explain))
    .onRequest("session/prompt", ({ params, client }) => editor.prompt(params, client).catch(explain))
    .onNotification("session/cancel", ({ params }) =>
      editor.cancel(params.sessionId).catch((error) => options.warn(messageOf(error))),
    )
    .connect(ndJsonStream(Writable.toWeb(options.output), Readable.toWeb(options.input)));
  await connection.closed.finally(() => editor.leave());
}
