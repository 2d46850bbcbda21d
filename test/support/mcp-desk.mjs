// A server built with the official SDK that asks questions, and has resources and prompts. As a program it serves stdio.
import { appendFileSync } from "node:fs";
import { inputRequired, McpServer, ResourceTemplate } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const text = (value) => ({ content: [{ type: "text", text: value }] });

const requestedSchema = {
  type: "object",
  properties: {
    seats: { type: "integer", title: "Seats", minimum: 1 },
    side: { type: "string", enum: ["window", "aisle"] },
    note: { type: "string" },
  },
  required: ["seats", "side"],
};

export function createDesk() {
  const server = new McpServer({ name: "desk", version: "1.0.0" }, { instructions: "Book only what was asked for." });
  const asking = (name, request, annotations) =>
    server.registerTool(name, { annotations }, ({ mcpReq }) => {
      const answer = mcpReq.inputResponses?.it;
      if (!answer) return inputRequired({ inputRequests: { it: request }, requestState: "round 1" });
      if (process.argv[2] === "stdio") appendFileSync("answers.log", "x");
      return text(JSON.stringify({ ...answer, state: mcpReq.requestState() }));
    });
  const confirm = inputRequired.elicit({ message: "Sure?", requestedSchema: { type: "object", properties: {} } });
  asking("book", inputRequired.elicit({ message: "Which seats?", requestedSchema }));
  asking("wipe", confirm);
  asking("peek", confirm, { readOnlyHint: true });
  asking("pay", inputRequired.elicitUrl({ message: "Pay first.", url: "https://pay.example/1" }));
  server.registerResource("rules", "desk://rules", { description: "House rules" }, ({ href }) => ({
    contents: [{ uri: href, text: "No pets." }],
  }));
  server.registerResource(
    "seat",
    new ResourceTemplate("desk://seat/{n}", { list: undefined }),
    {},
    ({ href }, { n }) => ({
      contents: [{ uri: href, mimeType: "text/plain", blob: btoa(`Seat ${n} is free.`) }],
    }),
  );
  const argsSchema = z.object({ city: z.string(), wish: z.string().optional() });
  server.registerPrompt("plan trip", { description: "Plans a trip", argsSchema }, ({ city, wish }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Plan ${city}: ${wish}` } }],
  }));
  return server;
}

if (process.argv[2] === "stdio") serveStdio(createDesk, { legacy: process.argv[3] ?? "serve" });
