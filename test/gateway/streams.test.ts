import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { type Connection, createClient } from "../../src/client/index.js";
import { HEARTBEAT_MS } from "../../src/client/protocol.js";
import { findGateway } from "../../src/gateway/discovery.js";
import { collect, gate, type TestGateway, testGateway } from "../support/gateway.js";

function hurryHeartbeats() {
  for (const name of ["setTimeout", "setInterval"] as const) {
    const real = globalThis[name];
    const hurried = (work: () => void, ms?: number, ...args: []) => real(work, ms === HEARTBEAT_MS ? 50 : ms, ...args);
    const timers = vi.spyOn(globalThis, name).mockImplementation(hurried as never);
    onTestFinished(() => timers.mockRestore());
  }
}

async function rawStream({ url, token }: TestGateway, id: string): Promise<IncomingMessage> {
  const request = get(`${url}/v1/sessions/${id}/events`, { headers: { authorization: `Bearer ${token}` } });
  const [response] = await once(request, "response");
  return response.on("error", () => {});
}

test("follow and wait go on through a restart in mid-reply, with no gap or repeat", async () => {
  const gateway = await testGateway({ script: ({ index }) => (index === 0 ? { text: "Hal", hang: true } : "Whole") });
  const { client } = gateway;
  const { id } = await client.create({ name: "before" });
  const states: Connection[] = [];
  const following = collect((signal) => client.follow("before", { signal, onConnection: (now) => states.push(now) }));
  const waiting = client.wait(id, { input: (await client.send(id, { text: "go" })).seq });
  await expect.poll(() => following.items.some((item) => item.type === "delta")).toBe(true);
  await client.update(id, { name: "after" });

  await gateway.restart();
  const { text, head } = await waiting;
  expect(text).toBe("Whole");
  const seqs = () => following.items.flatMap((item) => ("seq" in item && item.seq <= head ? item.seq : []));
  await expect.poll(seqs).toEqual(Array.from({ length: head }, (_, at) => at + 1));
  expect(states).toEqual(["connected", "reconnecting", "connected"]);

  await client.delete(id);
  expect(await following.ended).toBeUndefined();
});

test("a message with a key outlasts a restart, also onto another port and with a token from the environment", async () => {
  const gateway = await testGateway({ settings: { token: "from-the-environment" } });
  const client = createClient((await findGateway(gateway.settings.home))!);
  const { id } = await client.create();
  await gateway.stop();
  await expect(client.send(id, { text: "lost" })).rejects.toMatchObject({ code: "unavailable" });
  const sending = client.send(id, { text: "kept", key: "k" });
  await gateway.restart(0);
  expect((await client.wait(id, { input: (await sending).seq })).text).toBe("You said: kept");
});

test("a stream ends quietly on abort, and throws for an unknown session or a gateway that stays away", async () => {
  const gateway = await testGateway();
  const client = createClient({ url: gateway.url, token: gateway.token, reconnectMs: 100 });
  const { id } = await client.create();
  expect(await collect(() => client.follow("nobody")).ended).toMatchObject({ code: "not_found" });
  const [aborted, stranded] = [collect((signal) => client.follow(id, { signal })), collect(() => client.follow(id))];
  await expect.poll(() => [aborted.items.length, stranded.items.length]).toEqual([2, 2]);
  aborted.abort();
  expect(await aborted.ended).toBeUndefined();
  await gateway.stop();
  expect(await stranded.ended).toMatchObject({ code: "unavailable" });
});

test("a quiet stream and a slow answer both carry heartbeats, and a late error is still an error", async () => {
  hurryHeartbeats();
  const slow = gate();
  const gateway = await testGateway({ script: () => ({ text: [slow.opened, "Done"] }) });
  const { id } = await gateway.client.create();
  let stream = "";
  (await rawStream(gateway, id)).on("data", (chunk) => (stream += chunk));
  await expect.poll(() => stream).toContain("\n\n: heartbeat\n\n");

  const late: string[] = [];
  const client = createClient({
    ...gateway,
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (url.endsWith("/wait") && response.headers.has("preference-applied")) late.push(url);
      return response;
    },
  });
  const doomed = (await client.create()).id;
  for (const session of [id, doomed]) await client.send(session, { text: "go" });
  const [finishing, failing] = [client.wait(id), client.wait(doomed).catch((error) => error)];
  await expect.poll(() => late.length).toBe(2);
  await client.delete(doomed);
  slow.open();
  expect((await finishing).text).toBe("Done");
  expect(await failing).toSatisfy((end) => end.code === "not_found" || end.outcome === "cancelled");
});

test("a reader that takes nothing is sent no more than its socket holds, and is let go when it vanishes", async () => {
  const gateway = await testGateway();
  const { id } = await gateway.client.create();
  const sessions = gateway.host.sessions("admin");
  const megabyte = { type: "delta", kind: "text", text: "x".repeat(2 ** 20) } as const;
  const source = { pulled: 0, released: 0 };
  vi.spyOn(gateway.host, "sessions").mockReturnValue({
    ...sessions,
    async *follow() {
      try {
        while (++source.pulled < 200) yield megabyte;
      } finally {
        source.released++;
      }
    },
  });
  const stalled = await rawStream(gateway, id);
  // Each round trip gives the gateway turns in which it could have pulled more.
  for (let turn = 0; turn < 100; turn++) await gateway.request("GET", "/healthz");
  expect(source.pulled).toBeLessThan(50);
  stalled.destroy();
  await expect.poll(() => source.released).toBe(1);

  await rawStream(gateway, id);
  await gateway.stop();
  expect(source.released).toBe(2);
});
