import { createServer, type Server } from "node:http";
import { createAdaptorServer } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connectChannels, createHandler, type Handler } from "../../src/server/index.js";
import { PLATFORM_NAMES, startPlatform } from "../support/platforms/index.js";
import { box, button, newPage, noChromium, say, sees } from "../web/browser.js";
import { listening, openShop, STAFF_TOKEN, userOf } from "./shop.js";

type Send = (path: string, init?: RequestInit) => Promise<Response>;

async function over(server: Server): Promise<Send> {
  const url = await listening(server);
  return (path, init) => fetch(url + path, { redirect: "manual", ...init });
}

/** Next gives a route its parameters as a second argument, and a URL with its own host in it. */
const asNext =
  (handler: Handler): Send =>
  (path, init) =>
    Reflect.apply(handler, undefined, [
      new Request(`http://localhost:3000${path}`, init),
      { params: Promise.resolve({}) },
    ]);

const APPS: Record<string, (handler: Handler) => Send | Promise<Send>> = {
  Hono: (handler) => {
    const app = new Hono().all("/ai/*", (c) => handler(c.req.raw));
    return over(createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server);
  },
  Express: (handler) => over(createServer(express().use("/ai", handler.node))),
  "Express, after its body parser": (handler) =>
    over(createServer(express().use(express.json()).use("/ai", handler.node))),
  Next: asNext,
};

const as = (user: string, more = {}) => ({
  headers: { cookie: `user=${user}`, "content-type": "application/json", ...more },
});
const post = (user: string, body: object) => ({ ...as(user), method: "POST", body: JSON.stringify(body) });
const staff = { headers: { authorization: `Bearer ${STAFF_TOKEN}` } };

describe.each(Object.keys(APPS))("in %s", (name) => {
  test("the API works under a base path, for each signed-in user apart", async () => {
    const { runtime } = await openShop(undefined, { limits: { requestBytes: 2000 } });
    const send = await APPS[name]!(createHandler(runtime, { basePath: "/ai/", authenticate: userOf }));
    expect((await send("/ai/v1/sessions")).status).toBe(401);
    const made = await send("/ai/v1/sessions", post("auth0|1", { name: "a/b" }));
    expect(await made.json()).toMatchObject({ owner: "auth0|1", agent: "support" });
    expect(made.headers.get("cache-control")).toBe("no-store");
    const answer = await send("/ai/v1/sessions/a%2Fb/messages?wait=true", post("auth0|1", { text: "Grüße" }));
    expect(await answer.json()).toMatchObject({ text: "You said: Grüße" });
    expect((await send("/ai/v1/sessions/a%2Fb", as("other"))).status).toBe(404);
    expect((await send("/ai/v1/sessions/a%2Fb/messages", post("auth0|1", { text: "x".repeat(3000) }))).status).toBe(
      413,
    );

    const events = await send("/ai/v1/sessions/a%2Fb/events", as("auth0|1"));
    let text = "";
    for await (const chunk of events.body!) {
      text += Buffer.from(chunk);
      if (text.includes("caught_up")) break;
    }
    expect(text).toContain("You said: Grüße");
    expect((await send("/ai/?session=s")).headers.get("location")).toBe("/ai/workspace?session=s");
    expect((await (await send("/ai/openapi.json")).json()).servers).toEqual([{ url: "/ai" }]);
  });
});

test("authenticate can read what Express's middleware found", async () => {
  const { runtime } = await openShop();
  const handler = createHandler<{ user: string }>(runtime, { authenticate: (_request, { user }) => user });
  const signIn = (request: object, _response: unknown, next: () => void) =>
    Object.assign(request, { user: "ana" }) && next();
  const send = await over(createServer(express().use(signIn).use(handler.node)));
  expect(await (await send("/v1/sessions", { method: "POST" })).json()).toMatchObject({ owner: "ana" });
});

test("nothing that authenticate gives or throws makes the admin, and only the admin's token does", async () => {
  const { runtime, warnings } = await openShop();
  await runtime.session("private").get();
  let give: () => unknown = () => null;
  const send = asNext(createHandler(runtime, { adminToken: STAFF_TOKEN, authenticate: async () => give() as string }));
  const refused = [
    ["admin", 403],
    [" admin", 400],
    ["admin\n", 400],
    [["admin"], 400],
    [true, 400],
    [undefined, 401],
    ["", 401],
  ] as const;
  for (const [owner, status] of refused) {
    give = () => owner;
    expect((await send("/v1/sessions/private")).status, String(owner)).toBe(status);
  }
  give = () => Promise.reject(new Error("The user database is down."));
  const failed = await send("/v1/sessions/private");
  expect([failed.status, await failed.text()]).toEqual([500, expect.not.stringContaining("database")]);
  expect(warnings.join()).toContain("The user database is down.");

  give = () => "Admin";
  expect((await send("/v1/sessions/private")).status).toBe(404);
  for (const path of ["/v1/tokens", "/v1/approvals", "/metrics"]) {
    expect([(await send(path)).status, (await send(path, staff)).status], path).toEqual([403, 200]);
  }
  const tokenless = asNext(createHandler(runtime, { authenticate: () => null }));
  for (const authorization of ["", "Bearer undefined", staff.headers.authorization])
    expect((await tokenless("/v1/tokens", { headers: { authorization } })).status).toBe(401);
});

test("an owner can't go around the agent by the OpenAI routes, unless the app opens them", async () => {
  const { runtime, model } = await openShop();
  const closed = asNext(createHandler(runtime, { adminToken: STAFF_TOKEN, authenticate: userOf }));
  const chat = post("ana", { model: "perdure", messages: [{ role: "user", content: "Hi" }] });
  const requests: [string, RequestInit][] = [
    ["/v1/chat/completions", chat],
    ["/v1/chat/%63ompletions", chat],
    ["/v1/responses", post("ana", { input: "Hi", store: false })],
    ["/v1/responses", post("ana", { input: "Hi" })],
    ["/v1/conversations", post("ana", {})],
  ];
  for (const [path, init] of requests) expect((await closed(path, init)).status, path).toBe(403);
  expect(model.requests).toEqual([]);
  expect((await closed("/v1/models", as("ana"))).status).toBe(200);
  expect((await closed("/v1/chat/completions", { ...chat, ...staff })).status).toBe(200);
  const open = asNext(createHandler(runtime, { authenticate: userOf, openai: true }));
  for (const [path, init] of requests) expect((await open(path, init)).status, path).toBe(200);
});

test("another site's page can't use a visitor's cookie, and the app's own can behind a proxy", async () => {
  const send = asNext(createHandler((await openShop()).runtime, { authenticate: userOf }));
  const from = async (headers: object) =>
    (await send("/v1/sessions", { method: "POST", ...as("ana", headers) })).status;
  expect(await from({ origin: "https://other.example", "sec-fetch-site": "cross-site" })).toBe(403);
  expect(await from({ origin: "null" })).toBe(403);
  expect(await from({ origin: "https://shop.example", "sec-fetch-site": "same-origin" })).toBe(201);
  expect(await from({ origin: "https://shop.example", "x-forwarded-host": "shop.example" })).toBe(201);
});

test("with an agent named, owners get that one alone", async () => {
  const { runtime, survey } = await openShop();
  const send = asNext(createHandler(runtime, { agent: survey, authenticate: userOf }));
  expect(await (await send("/v1/sessions", post("ana", {}))).json()).toMatchObject({ agent: "survey" });
  expect((await send("/v1/sessions", post("ana", { agent: "support" }))).status).toBe(403);
  expect((await (await send("/v1/agents", as("ana"))).json()).agents).toMatchObject([{ name: "survey" }]);
});

test("a mistake in the options is named at once", async () => {
  const { runtime } = await openShop();
  const mistakes = [
    [{ authenticate: undefined }, /authenticate/],
    [{ basePath: "ai" }, /basePath/],
    [{ basePath: '/"><b>' }, /basePath/],
    [{ adminToken: "" }, /adminToken/],
    [{ agent: "sales" }, /no agent named "sales".*support, survey/],
  ] as const;
  for (const [options, error] of mistakes)
    expect(() => createHandler(runtime, { authenticate: userOf, ...options } as never)).toThrow(error);
  expect(() => createHandler(Promise.resolve(runtime) as never, { authenticate: userOf })).toThrow(/await openRuntime/);
  const outside = await asNext(createHandler(runtime, { basePath: "/ai", authenticate: userOf }))("/aid/v1/sessions");
  expect([outside.status, await outside.text()]).toEqual([404, expect.stringContaining("basePath")]);
});

test.skipIf(noChromium)(
  "the page works behind the app's sign-in, and keeps one visitor's draft from the next",
  async () => {
    const { runtime } = await openShop();
    const handler = createHandler(runtime, { basePath: "/shop/ai", authenticate: userOf });
    const url = await listening(createServer(express().use("/shop/ai", handler.node)));
    const page = await newPage({ url });
    const missing: string[] = [];
    page.on("response", (response) => response.status() === 404 && missing.push(response.url()));
    const visit = async (user?: string) => {
      if (user) await page.context().addCookies([{ name: "user", value: user, url }]);
      await page.goto("/shop/ai/workspace?new");
    };
    await visit();
    await sees(page, "Sign in to this site");
    await visit("ana");
    await page.getByRole("combobox", { name: "Agent" }).selectOption("survey");
    await say(page, "Hello");
    await sees(page, "You said: Hello");
    expect((await runtime.sessions("ana").list()).sessions).toMatchObject([{ agent: "survey" }]);
    expect(page.url()).toContain("/shop/ai/workspace?session=");
    expect(await button(page, "Sign out").count()).toBe(0);
    await visit();
    await page.getByRole("combobox", { name: "Model" }).waitFor();
    await box(page).fill("Ana's draft");
    await visit("ben");
    expect(await box(page).inputValue()).toBe("");
    await visit("ana");
    expect(await box(page).inputValue()).toBe("Ana's draft");
    expect(missing.filter((each) => each.includes("assets"))).toEqual([]);
  },
);

test.each(PLATFORM_NAMES)("connectChannels gives %s the agent, for those whom admit lets in", async (name) => {
  const platform = await startPlatform(name);
  for (const [variable, value] of Object.entries(platform.env)) vi.stubEnv(variable, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { runtime } = await openShop(({ system }) => ({
    text: system.slice(0, 7),
    calls: [{ name: "result", args: { stars: 5 } }],
  }));
  const owners = { [`${name}:${platform.ids.ana}`]: "customer-1", [`${name}:${platform.ids.ben}`]: "admin" };
  const channels = await connectChannels(runtime, { agent: "survey", admit: async ({ id }) => owners[id] ?? null });
  onTestFinished(channels.close);
  await expect.poll(() => platform.connections).toBe(1);
  for (const person of ["ana", "ben", "eve"] as const) await platform.say(person, "Hello");
  await platform.say("ana", "Hello", { place: "group" });
  await expect.poll(() => platform.posts.length).toBe(4);
  expect(platform.texts("ana")).toEqual(["Survey."]);
  expect(platform.texts("ben")).toEqual([expect.stringContaining("is reserved")]);
  expect(platform.texts("eve")).toEqual(["This account is not admitted here."]);
  expect((await runtime.sessions("customer-1").list()).sessions).toMatchObject([
    { agent: "survey" },
    { agent: "survey" },
  ]);
  expect((await runtime.sessions().list()).sessions).toEqual([]);
});
