import { getEventListeners } from "node:events";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { openAiRoutes } from "../../src/gateway/openai/index.js";
import { deferred } from "../support/mortal-host.js";
import { testRuntime } from "../support/runtime.js";

test("stored responses that overlap a garbage collection leave no listener on the gateway's signal", async () => {
  const answer = deferred<string>();
  const { sessions, settings, model } = await testRuntime(() => answer.promise);
  const stopping = new AbortController().signal;
  const routes = openAiRoutes(true);
  const text = JSON.stringify({ model: model.id, input: "Hello" });
  const post = () =>
    routes.fetch(new Request("http://127.0.0.1/v1/responses", { method: "POST" }), {
      owner: "admin",
      sessions,
      settings,
      text,
      signal: new AbortController().signal,
      stopping,
      report: console.error,
      notFound: () => new Response(null, { status: 404 }),
    });
  const responses = Promise.all([post(), post(), post()]);
  await expect.poll(() => getEventListeners(stopping, "abort").length).toBe(3);
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  answer.resolve("Done.");
  expect((await responses).map(({ status }) => status)).toEqual([200, 200, 200]);
  expect(getEventListeners(stopping, "abort")).toEqual([]);
});
