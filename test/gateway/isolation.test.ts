import { expect, test } from "vitest";
import { collect, testGateway } from "../support/gateway.js";

const MARKER = "zebrafinch";

/** A valid body for each route that needs one, so that a refusal can only be about who is asking. */
function bodies(response: string, conversation: string): Record<string, unknown[]> {
  return {
    "PATCH /v1/sessions/{id}": [{ name: "taken" }],
    "POST /v1/sessions/{id}/messages": [{ text: "hello" }],
    "POST /v1/sessions/{id}/pending/{pendingId}": [{ allow: true }],
    "POST /v1/sessions/{id}/queue": [{ input: 2, change: "withdrawn" }],
    "POST /v1/sessions/{id}/expand": [{ text: "@a" }],
    "POST /v1/sessions/{id}/exec": [{ command: "true" }],
    "POST /v1/sessions/{id}/jobs": [{ name: "web", command: "true" }],
    "POST /v1/sessions/{id}/rewind": [{ to: 1 }],
    "POST /v1/sessions/{id}/schedules": [{ prompt: "hello", every: "1d" }],
    "PATCH /v1/schedules/{scheduleId}": [{ paused: true }],
    "POST /v1/tokens": [{ owner: "alice" }],
    "POST /v1/pairings": [{ code: "telegram:2", owner: "alice" }],
    "POST /v1/chat": [{ id: "mine", message: { id: "m", role: "user", parts: [{ type: "text", text: "hello" }] } }],
    "POST /v1/chat/completions": [{ model: "perdure", messages: [{ role: "user", content: "hello" }] }],
    "POST /v1/responses": [
      { model: "perdure", input: "hello", previous_response_id: response },
      { model: "perdure", input: "hello", conversation },
    ],
  };
}

const QUERIES: Record<string, string> = {
  "GET /v1/sessions/{id}/rewind": "?to=1",
  "GET /v1/sessions/{id}/snapshot": "?at=1",
};

/** The routes that name nothing of anyone's, and so work for every owner. */
const OWN = [
  "GET /v1/agents",
  "GET /v1/chat/{chatId}",
  "GET /v1/chat/{chatId}/stream",
  "GET /v1/commands",
  "GET /v1/me",
  "GET /v1/models",
  "GET /v1/models/{model}",
  "GET /v1/paths",
  "GET /v1/providers",
  "GET /v1/rules",
  "GET /v1/schedules",
  "GET /v1/search",
  "GET /v1/search/sessions",
  "GET /v1/sessions",
  "GET /v1/webhooks",
  "POST /v1/chat",
  "POST /v1/chat/completions",
  "POST /v1/chat/{chatId}/stop",
  "POST /v1/conversations",
  "POST /v1/sessions",
];

test("every route in the OpenAPI document gives nothing to no token, a wrong one, or another owner's", async () => {
  const gateway = await testGateway({
    settings: { approve: "ask" },
    script: ({ lastUser, results }) =>
      lastUser.startsWith("do ") && results.length === 0
        ? {
            calls: [
              {
                name: lastUser.slice(3),
                args: lastUser === "do write" ? { path: "a", content: MARKER } : { question: MARKER },
              },
            ],
          }
        : `You said: ${lastUser}`,
  });
  const [alice, bob] = [await gateway.owner("alice"), await gateway.owner("bob")];
  const { id } = await alice.client.create({ name: MARKER });
  const ask = async (text: string) => alice.client.wait(id, { input: (await alice.client.send(id, { text })).seq });
  await alice.client.settle(id, (await ask("do write")).pending[0]!.id, { allow: true, always: true });
  await alice.client.wait(id);
  await ask(MARKER);
  const { pending } = await ask("do ask");
  const schedule = await alice.client.schedule(id, { prompt: MARKER, every: "1d" });
  const hook = await alice.client.admin.createWebhook(id, { name: MARKER });
  await gateway.client.admin.pair({ code: "telegram:1", owner: "alice" });
  const asAlice = { token: alice.token, body: { model: "perdure", input: MARKER } };
  const response = (await gateway.request("POST", "/v1/responses", asAlice)).json.id;
  const conversation = `conv_${id.slice("session-".length).replaceAll("-", "")}`;
  const values: Record<string, string[]> = {
    id: [id, MARKER, id.slice("session-".length, 20)],
    chatId: [id, MARKER],
    pendingId: [pending[0]!.id],
    event: ["paid"],
    sessionId: [id],
    seq: ["2"],
    name: ["server"],
    scheduleId: [schedule.id],
    ruleId: [(await alice.client.rules())[0]!.id],
    projectId: ["any"],
    webhookId: [hook.id],
    idOrOwner: [alice.id, "alice"],
    owner: ["alice"],
    sender: ["telegram:1"],
    model: ["perdure"],
    response: [response],
    conversation: [conversation],
  };
  const everything = async () => [
    (await alice.client.list()).sessions.map(({ id, head, name }) => ({ id, head, name })),
    await alice.client.schedules(),
    await alice.client.rules(),
    await alice.client.admin.webhooks(),
    await gateway.client.admin.tokens(),
    await gateway.client.admin.pairings(),
  ];
  const before = await everything();

  const { paths } = (await gateway.request("GET", "/openapi.json", { token: null })).json;
  const served = new Set<string>();
  for (const [template, operations] of Object.entries<object>(paths)) {
    if (template === "/healthz" || template === "/readyz") continue;
    let filled = [template.startsWith("/v1/search") ? `${template}?q=${MARKER}` : template];
    for (const [slot, name] of template.matchAll(/\{(\w+)\}/g)) {
      expect(values, `this test needs a value for ${slot}`).toHaveProperty(name!);
      filled = filled.flatMap((path) => values[name!]!.map((value) => path.replace(slot, value)));
    }
    for (const method of Object.keys(operations).map((name) => name.toUpperCase())) {
      const route = `${method} ${template}`;
      for (const path of filled) {
        for (const body of bodies(response, conversation)[route] ?? [undefined]) {
          for (const token of [null, `${bob.token}0`]) {
            expect((await gateway.request(method, path + (QUERIES[route] ?? ""), { body, token })).status, route).toBe(
              401,
            );
          }
          if (template === "/v1/changes") continue;
          const { status, text } = await gateway.request(method, path + (QUERIES[route] ?? ""), {
            body,
            token: bob.token,
          });
          if (status < 300) served.add(route);
          else expect(template.includes("{id}") ? [404] : [401, 403, 404], `${route}: ${text}`).toContain(status);
          // An error may repeat what the request itself said.
          for (const secret of [MARKER, id, "alice"]) {
            if (status < 300 || !path.includes(secret)) expect(text, route).not.toContain(secret);
          }
        }
      }
    }
  }
  expect([...served].sort()).toEqual(OWN);

  const own = (await bob.client.create()).id;
  for (const reach of [
    () => bob.client.list({ childrenOf: id }),
    () => bob.client.schedules(id),
    () => bob.client.diff(own, { with: id }),
  ]) {
    await expect(reach()).rejects.toMatchObject({ code: "not_found" });
  }
  expect(await everything()).toEqual(before);
});

test("the change stream shows an owner's own sessions as they run and go, and nobody else's", async () => {
  const gateway = await testGateway();
  const bob = await gateway.owner("bob");
  const old = await bob.client.create();
  const { items } = collect((signal) => bob.client.changes({ signal }));
  await expect.poll(() => items).toEqual([{ type: "ready" }]);

  const other = await gateway.client.create();
  await gateway.client.send(other.id, { text: "private" });
  await gateway.client.delete(other.id);
  const { id } = await bob.client.create();
  const { head } = await bob.client.wait(id, { input: (await bob.client.send(id, { text: "hello" })).seq });
  await expect.poll(() => items.at(-1)).toMatchObject({ session: { id, head, title: "hello", status: "idle" } });
  await bob.client.sleep(id);
  await expect.poll(() => items.at(-1)).toMatchObject({ session: { id, awake: false } });
  await bob.client.delete(old.id);
  await expect.poll(() => items).toContainEqual({ type: "deleted", id: old.id });
  expect(JSON.stringify(items)).not.toContain(other.id);
});

test("only the admin may point a session at a directory", async () => {
  const gateway = await testGateway();
  const { client } = await gateway.owner("bob");
  const { id } = await client.create();
  const cwd = (await gateway.client.create()).workspace;
  const fork = await client.fork(id);
  for (const attempt of [
    () => client.create({ cwd }),
    () => client.update(id, { cwd }),
    () => client.apply(fork.id, { to: cwd }),
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code: "forbidden" });
  }
});
