import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { type TestGateway, testGateway } from "../support/gateway.js";

/** `fetch` sets Host and Content-Length itself, and waits to send a whole body. This request is never finished. */
function unfinished(gateway: TestGateway, method: string, path: string, headers: object, start = "") {
  return new Promise<{ status?: number; json: { error: object } }>((resolve, reject) => {
    const all = { authorization: `Bearer ${gateway.token}`, ...headers };
    const sent = request(gateway.url + path, { method, headers: all }, async (response) => {
      resolve({ status: response.statusCode, json: JSON.parse(await text(response)) });
      sent.destroy();
    });
    sent.on("error", reject).flushHeaders();
    if (start) sent.write(start);
  });
}

test("bad input gets its status and an error that names the cause, and changes nothing", async () => {
  const gateway = await testGateway({ settings: { limits: { messageBytes: 1000, requestBytes: 50_000 } } });
  const before = await gateway.client.create({ name: "s" });
  const s = "/v1/sessions/s";
  const cases: [string, unknown, number, RegExp][] = [
    ["POST /v1/sessions", '{"name": ', 400, /not JSON/],
    ["POST /v1/sessions", "null", 400, /expected object/],
    ["POST /v1/sessions", new Uint8Array([0x1f, 0x8b, 8, 0, 0xff]), 400, /not JSON/],
    ["POST /v1/sessions", { nmae: "x" }, 400, /nmae/],
    ["POST /v1/sessions", '{"__proto__": {"name": "x"}}', 400, /__proto__/],
    ["POST /v1/sessions", { id: "7" }, 400, /id: must be session-<uuid>/],
    ["POST /v1/sessions", { name: "s" }, 409, /"s"/],
    ["POST /v1/sessions", "[".repeat(101), 413, /100 \(limits.jsonDepth\)/],
    ["POST /v1/sessions", " ".repeat(50_001), 413, /50000 bytes \(limits.requestBytes\)/],
    ["GET /v1/sessions?limit=ten", undefined, 400, /limit: .*number/],
    ["GET /v1/sessions?limit=", undefined, 400, /limit: .*number/],
    ["GET /v1/sessions?limit=1&limit=2", undefined, 400, /"limit" is given twice/],
    ["GET /v1/sessions?lmit=1", undefined, 400, /"lmit".*limit, cursor/],
    ["GET /v1/sessions?cursor=nonsense", undefined, 400, /cursor/],
    ["GET /v1/sessions/nobody", undefined, 404, /nobody/],
    ["GET /v1/sessions/%00%ff", undefined, 404, /session/],
    ["GET /v1/sessions/a%0Ab", undefined, 404, /session/],
    ["GET /v1/sessions/nobody/events", undefined, 404, /nobody/],
    [`PATCH ${s}`, { approve: "maybe" }, 400, /approve/],
    [`POST ${s}/messages`, { text: 7 }, 400, /text: .*string/],
    [`POST ${s}/messages`, undefined, 400, /text/],
    [`POST ${s}/messages`, { text: "x".repeat(1001) }, 413, /messageBytes/],
    [`POST ${s}/messages`, { text: "x", attachments: [{ mediaType: "image/png", data: "*" }] }, 400, /base64/i],
    [`POST ${s}/messages?wait=soon`, { text: "x" }, 400, /wait/],
    [`GET ${s}/messages?limit=1001`, undefined, 400, /limit: .*1000/],
    [`GET ${s}/events?after=-1`, undefined, 400, /after/],
    [`POST ${s}/wait`, { input: 99 }, 404, /99/],
    [`POST ${s}/pending/p`, { allow: "yes" }, 400, /allow/],
    [`POST ${s}/pending/p`, { allow: true }, 404, /pending/],
    [`POST ${s}/fork`, { at: 99 }, 400, /99/],
    [`POST ${s}/rewind`, {}, 400, /to/],
    [`POST ${s}/exec`, { command: "" }, 400, /command/],
    [`PUT ${s}/pins/first`, undefined, 400, /seq/],
    [`GET ${s}/content/99`, undefined, 404, /99/],
    [`POST ${s}/schedules`, { prompt: "x", cron: "never" }, 400, /cron/],
    [`POST ${s}/schedules`, { prompt: " \n", every: "1h" }, 400, /prompt is empty/],
    [`POST ${s}/schedules`, { prompt: "x", at: "2099-01-31T09:00+99:00" }, 400, /Can't read the time/],
    ["DELETE /v1/schedules/none", undefined, 404, /none/],
    ["DELETE /v1/rules/none", undefined, 404, /none/],
    ["GET /v1/search", undefined, 400, /q/],
    [`GET /v1/search?q=${"x".repeat(17_000)}`, undefined, 431, /16384 bytes/],
    ["POST /v1/tokens", { owner: "../x" }, 400, /owner/],
    ["POST /v1/tokens", { owner: "admin" }, 400, /PERDURE_TOKEN/],
    ["PATCH /v1/owners/bob/limits", { dailyCost: -1 }, 400, /dailyCost/],
    ["DELETE /v1/tokens/none", undefined, 404, /none/],
    ["POST /v1/pairings", { code: "AAAA-AAAA" }, 404, /AAAA-AAAA/],
    ["DELETE /v1/webhooks/%00", undefined, 404, /webhook/],
    ["POST /hooks/%00", "x", 401, /secret/],
    ["POST /v1/chat/completions", '{"a":'.repeat(101), 413, /jsonDepth/],
    ["GET /v1/responses/a/b/c", undefined, 404, /no route/],
    ["GET /v1/nothing", undefined, 404, /openapi.json/],
    ["PUT /v1/sessions", undefined, 405, /GET or POST/],
  ];
  for (const [line, body, status, message] of cases) {
    const [method, path] = line.split(" ");
    const answer = await gateway.request(method!, path!, { body });
    expect.soft({ status: answer.status, ...answer.json?.error }, line.slice(0, 60)).toMatchObject({
      status,
      code: expect.any(String),
      message: expect.stringMatching(message),
    });
  }
  expect((await gateway.client.list()).sessions).toEqual([before]);
  expect(gateway.logs.filter((line) => line.includes('"level":"error"'))).toEqual([]);
});

test("a body reads the same however it was saved, and brackets in its strings are not nesting", async () => {
  const gateway = await testGateway();
  const name = `é "${"[".repeat(150)}`;
  const json = `${JSON.stringify({ name }, null, 2).replaceAll("\n", "\r\n")}\r\n`;
  for (const body of [
    Buffer.from(`\uFEFF${json}`),
    Buffer.from(`\uFEFF${json}`, "utf16le"),
    Buffer.from(json, "latin1"),
  ]) {
    expect(await gateway.request("POST", "/v1/sessions", { body })).toMatchObject({ status: 201, json: { name } });
    await gateway.client.delete(name);
  }
});

test("a body past the limit is refused before it has all been sent", async () => {
  const gateway = await testGateway({ settings: { limits: { requestBytes: 1000 } } });
  const refused = { status: 413, json: { error: { code: "limit" } } };
  expect(await unfinished(gateway, "POST", "/v1/sessions", { "content-length": 1e9 })).toMatchObject(refused);
  expect(await unfinished(gateway, "POST", "/v1/sessions", {}, " ".repeat(1001))).toMatchObject(refused);
});

test("a foreign Host or Origin is refused, even with the token, unless it is listed", async () => {
  const gateway = await testGateway({ settings: { allowedHosts: ["Agent.example", "localhost:5173"] } });
  const status = async (headers: object, path = "/v1/sessions") =>
    (await unfinished(gateway, "GET", path, headers)).status;
  for (const host of ["localhost:1", "[::1]:1", "agent.example:8443"]) expect(await status({ host }), host).toBe(200);
  for (const host of ["other.example", "localhost.other.example"]) expect(await status({ host }), host).toBe(403);
  expect(await status({ host: "a b" })).toBe(400);
  expect(await status({ host: "other.example" }, "/readyz")).toBe(200);
  for (const origin of [gateway.url, "https://agent.example"]) expect(await status({ origin }), origin).toBe(200);
  for (const origin of ["http://127.0.0.1:3000", "https://agent.example:3000", "https://other.example", "null"]) {
    expect(await status({ origin }), origin).toBe(403);
  }

  const headers = { origin: "http://localhost:5173", "access-control-request-headers": "authorization" };
  const preflight = await gateway.request("OPTIONS", "/v1/sessions", { token: null, headers });
  expect(Object.fromEntries(preflight.headers)).toMatchObject({
    "access-control-allow-origin": headers.origin,
    "access-control-allow-headers": "authorization",
  });
});
