import { describe, expect, test } from "vitest";
import { call, obey, startBot } from "../channels/bot.js";
import { missingProxy, REMOTE, startProxy } from "../support/network.js";
import { PLATFORM_NAMES, startPlatform } from "../support/platforms/index.js";

describe.skipIf(missingProxy()).each(PLATFORM_NAMES)("%s", (name) => {
  test("its requests, files and socket pass the proxy with the extra headers, also after a restart", async () => {
    const [proxy, platform] = [await startProxy(), await startPlatform(name, { host: REMOTE })];
    const PERDURE_HTTP_HEADERS = JSON.stringify({ [platform.url]: { "x-team": "payments" } });
    const bot = await startBot(name, obey, { ...proxy.env, PERDURE_HTTP_HEADERS, PERDURE_APPROVE: "auto" }, platform);
    await bot.ask("ana", "read it", "echo", { file: { name: "in.txt", bytes: Buffer.from("from Ana") } });
    expect(JSON.stringify(bot.model.requests[0].prompt)).toContain("from Ana");
    await bot.ask("ana", call("write", { path: "out.txt", content: "für dich" }), "result:");
    await bot.drained();
    await bot.close();
    // tinyproxy keeps a long poll open after its client has gone.
    platform.disconnect();
    await bot.restart(() => platform.say("ana", call("send_file", { path: "out.txt" })));
    await bot.sees("ana", "on its way");
    expect(platform.posts.flatMap(({ file }) => (file ? String(file.bytes) : []))).toEqual(["für dich"]);

    const sockets = platform.headers.filter(({ upgrade }) => upgrade);
    expect(sockets).toHaveLength(name === "telegram" ? 0 : 2);
    await expect.poll(() => proxy.requests().filter((line) => line.startsWith("CONNECT"))).toHaveLength(sockets.length);
    expect(platform.headers.filter(({ via, upgrade }) => !via && !upgrade)).toEqual([]);
    expect(platform.headers.filter((headers) => headers["x-team"] !== "payments")).toEqual([]);
  });
});
