import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { PerdureError } from "../../src/base/errors.js";
import { createClient } from "../../src/client/index.js";
import { defaultSettings } from "../../src/config/defaults.js";
import { adminToken } from "../../src/gateway/admin-token.js";
import { findGateway } from "../../src/gateway/discovery.js";
import { createLogger, startGateway, startStatelessGateway } from "../../src/gateway/index.js";
import { statelessCompletions } from "../../src/runtime/completion/complete.js";
import { testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";

test("the admin's token is generated once, kept private, and read however its file was saved", async () => {
  const gateway = await testGateway();
  const { home } = gateway.settings;
  for (const name of ["token", "gateway.json"]) expect(statSync(join(home, name)).mode & 0o777).toBe(0o600);
  expect((await gateway.restart()).token).toBe(gateway.token);
  writeFileSync(join(home, "token"), "\uFEFFmy-own-token\r\n", "utf16le");
  expect((await gateway.restart()).token).toBe("my-own-token");
  writeFileSync(join(home, "token"), "\n");
  await expect(gateway.restart()).rejects.toThrow(/token in .*token must be one line/);
});

test("nodes that share a database share a generated token", async () => {
  const { host } = await testGateway();
  const node = () => adminToken({ ...host.settings, home: tempDir(), databaseUrl: "postgres://shared" }, host.records);
  const tokens = await Promise.all([node(), node()]);
  expect(tokens).toEqual([expect.stringMatching(/^pdr_/), tokens[0]]);
});

test("a stale gateway.json, or another program on the port, is sent no secret", async () => {
  const gateway = await testGateway();
  const { home } = gateway.settings;
  const file = join(home, "gateway.json");
  const stale = readFileSync(file, "utf8");
  const found = (await findGateway(home))!;
  expect(found).toMatchObject({ url: gateway.url, token: gateway.token });
  await gateway.stop();
  expect(existsSync(file)).toBe(false);

  const heard: string[] = [];
  const other = createServer((request, response) => {
    heard.push(`${request.url} ${request.rawHeaders}`);
    response.writeHead(200, { "perdure-proof": "0".repeat(64), connection: "close" }).end("{}");
  });
  await once(other.listen(Number(new URL(gateway.url).port), "127.0.0.1"), "listening");
  onTestFinished(() => void other.close());
  for (const content of ["", "null", "{", stale]) {
    writeFileSync(file, content);
    expect(await findGateway(home)).toBeUndefined();
  }
  await expect(createClient(found).list()).rejects.toMatchObject({ code: "unavailable" });
  expect(heard).not.toEqual([]);
  expect(heard.join()).not.toContain("pdr_");
});

test("a port that is taken is named, and the running gateway stays announced", async () => {
  const { host, url, settings } = await testGateway();
  const place = { hostname: "127.0.0.1", port: Number(new URL(url).port), logger: createLogger(settings) };
  await expect(startGateway(host, { settings, ...place })).rejects.toThrow(`${place.port}: the port is in use`);
  expect((await findGateway(settings.home))?.url).toBe(url);
});

test("stopping lets a command finish, and tells a waiting sender that the message is stored", async () => {
  const gateway = await testGateway({ script: () => ({ hang: true }) });
  const cwd = tempDir();
  const [busy, talking] = [await gateway.client.create({ cwd }), await gateway.client.create()];
  const command = gateway.client.exec(busy.id, {
    command: "touch began; until [ -e go ]; do sleep 0.02; done; echo ok",
  });
  const waiting = gateway.request("POST", `/v1/sessions/${talking.id}/messages?wait=true`, { body: { text: "hi" } });
  await expect.poll(() => existsSync(join(cwd, "began")) && gateway.model.requests.length === 1).toBe(true);

  const stopped = gateway.stop();
  expect(await waiting).toMatchObject({ status: 503, text: expect.stringContaining("The message is stored") });
  writeFileSync(join(cwd, "go"), "");
  expect((await command).output).toBe("ok\n");
  await stopped;
});

test("while the store is away it is alive but not ready, and input gets a 503; a bug shows no details", async () => {
  const { host, request, logs } = await testGateway();
  expect((await request("GET", "/readyz", { token: null })).status).toBe(200);
  const away = new PerdureError("unavailable", "db.internal is away");
  const send = vi.fn().mockRejectedValueOnce(away).mockRejectedValueOnce(new TypeError("a bug's details"));
  vi.spyOn(host, "sessions").mockReturnValue({ ...host.sessions("admin"), send, list: () => Promise.reject(away) });

  expect((await request("GET", "/healthz", { token: null })).status).toBe(200);
  const ready = await request("GET", "/readyz", { token: null });
  expect(ready).toMatchObject({ status: 503, text: expect.not.stringContaining("db.internal") });
  const post = () => request("POST", "/v1/sessions/s/messages", { body: { text: "hi" } });
  const refused = await post();
  expect([refused.status, refused.headers.get("retry-after")]).toEqual([503, "1"]);
  expect(await post()).toMatchObject({ status: 500, text: expect.not.stringMatching(/bug's|\.ts/) });
  expect(logs.join("")).toContain("a bug's details");
});

test("a stateless gateway answers a whole transcript, has no session routes, and writes nothing", async () => {
  const { models } = (await testGateway()).host;
  const root = tempDir();
  const settings = defaultSettings(join(root, "home"), {});
  const logger = createLogger(settings, () => {});
  const { url, token, close } = await startStatelessGateway(statelessCompletions(settings, models), {
    settings,
    hostname: "127.0.0.1",
    port: 0,
    logger,
  });
  onTestFinished(close);
  const body = JSON.stringify({ model: "perdure", messages: [{ role: "user", content: "hi" }] });
  const complete = (bearer: string) =>
    fetch(`${url}/v1/chat/completions`, { method: "POST", headers: { authorization: `Bearer ${bearer}` }, body });
  expect(await (await complete(token)).json()).toMatchObject({ choices: [{ message: { content: "You said: hi" } }] });
  expect((await complete("wrong")).status).toBe(401);
  await expect(createClient({ url, token }).list()).rejects.toThrow(/stateless/);
  expect(await (await fetch(`${url}/openapi.json`)).text()).not.toContain('"/v1/sessions"');
  expect(readdirSync(root)).toEqual([]);
});
