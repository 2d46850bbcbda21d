import dns from "node:dns/promises";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { missing } from "../../../../test/support/programs.js";
import { obedient, testRuntime } from "../../../../test/support/runtime.js";
import { network } from "../../../config/kinds.js";
import { fixture, output, run, SAMPLED_SANDBOXES, SANDBOXES } from "../../fixture.suite.js";
import { isListed } from "./hosts.js";

/** Answers as a site and as a company's proxy, and notes what it was asked. */
async function server() {
  const seen: string[] = [];
  const listening = createServer((asked, reply) => {
    seen.push([asked.url, asked.headers.host, asked.headers["proxy-authorization"]].join(" ").trim());
    reply.write("reached");
    asked.pipe(reply);
  }).listen(0, "127.0.0.1");
  listening.on("connect", ({ url, headers }, socket) => {
    seen.push(`CONNECT ${url} ${headers["proxy-authorization"]}`);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.once("data", () => socket.end("HTTP/1.0 200 OK\r\n\r\ntunnelled"));
  });
  const close = () => listening.close().closeAllConnections();
  onTestFinished(close);
  await once(listening, "listening");
  return { seen, close, port: (listening.address() as AddressInfo).port };
}

test("a list is read in one form, and matches whole names", () => {
  const read = (value: unknown) => network.read(value, { directory: "/", userHome: "/" });
  expect(["off", "Docs.test., *.pkg.test:443,[::1]", []].map(read)).toEqual([
    false,
    ["docs.test", "*.pkg.test:443", "[::1]"],
    [],
  ]);
  for (const bad of ["flase", "*", "https://a.test", "a.*.test", "a.test/x", "a.test:99999", "a.test b.test"])
    expect(read(bad), bad).toBeUndefined();
  const hosts = ["docs.test", "a.b.pkg.test", "pkg.test", "xpkg.test", "a.docs.test", "docs.test.other.test"];
  const listed = (port: number) => hosts.filter((host) => isListed(["docs.test", "*.pkg.test:443"], { host, port }));
  expect([listed(443), listed(80)]).toEqual([["docs.test", "a.b.pkg.test"], ["docs.test"]]);
});

describe.skipIf(missing("curl")).each(SANDBOXES.filter((name) => name !== "none"))(
  "with a list of hosts, in %s",
  (sandbox) => {
    test("only listed hosts are reached, and the model and the person learn of a refusal", async () => {
      const [open, closed] = [await server(), await server()];
      const runtime = await testRuntime(obedient, { settings: { sandbox, network: [`127.0.0.1:${open.port}`] } });
      const session = await runtime.create();
      const curl = (words: string) => runtime.shell(session, `curl -s ${words}`);
      expect(await curl(`-d body -H 'Host: other.test' 127.0.0.1:${open.port}/a`)).toBe("reachedbody");
      expect(await curl(`--proxytunnel 127.0.0.1:${open.port}/b`)).toBe("reached");
      expect(runtime.model.requests[0]!.system).toContain(
        `only these hosts, through $HTTPS_PROXY: 127.0.0.1:${open.port}`,
      );
      expect(open.seen).toEqual([`/a 127.0.0.1:${open.port}`, `/b 127.0.0.1:${open.port}`]);
      const refusal = `refused a connection to 127.0.0.1:${closed.port}`;
      expect(await curl(`--proxytunnel 127.0.0.1:${closed.port}`)).toContain(refusal);
      expect((await runtime.messages(session)).filter(({ role }) => role === "notice")).toMatchObject([
        { text: expect.stringContaining(refusal) },
      ]);
      expect(await curl(`127.0.0.1:${closed.port}`)).toContain(refusal);
      expect(await curl(`--noproxy '*' 127.0.0.1:${closed.port}`)).toContain("exit code 7");
      expect(closed.seen).toEqual([]);
    });

    test("the company's proxy is followed, its password stays outside, and a name can't lead to this machine", async () => {
      const [proxy, site] = [await server(), await server()];
      const lookup = vi.spyOn(dns, "lookup").mockResolvedValue([{ address: "127.0.0.1", family: 4 }] as never);
      onTestFinished(() => lookup.mockRestore());
      const { open, settings } = fixture(sandbox, (s) => (s.network = ["*.pkg.test"]));
      settings.env = {
        ...settings.env,
        HTTP_PROXY: `http://ada:s%40id@127.0.0.1:${proxy.port}`,
        NO_PROXY: "near.pkg.test",
      };
      const workspace = await open();
      expect(await output(workspace, "curl -s a.pkg.test/x; curl -sp b.pkg.test; env | grep -c ada:")).toBe(
        "reachedtunnelled0",
      );
      expect(await output(workspace, "curl -s other.test")).toContain("refused a connection to other.test:80");
      const login = `Basic ${btoa("ada:s@id")}`;
      expect(proxy.seen).toEqual([`http://a.pkg.test/x a.pkg.test ${login}`, `CONNECT b.pkg.test:80 ${login}`]);
      expect(await output(workspace, `curl -s near.pkg.test:${site.port}`)).toContain("it leads to 127.0.0.1");
      expect(site.seen).toEqual([]);
    });
  },
);

describe.skipIf(missing("curl")).each(SAMPLED_SANDBOXES.filter((name) => name !== "none"))(
  "with a list of hosts, in %s",
  (sandbox) => {
    test("the session's server is reached from the host for as long as it runs, also after the relay was killed", async () => {
      const { port, close } = await server();
      const workspace = await fixture(sandbox, (s) => (s.network = ["pkg.test"])).open();
      const command = `node -e 'http.createServer((_, reply) => reply.end("page")).listen(${port}, "127.0.0.1")'`;
      await workspace.jobs.start({ name: "web", command, kind: "service" });
      const patient = { timeout: 30_000 };
      await expect
        .poll(async () => (await workspace.checkpoint()).notes.join(), patient)
        .toContain(`Port ${port} is taken`);
      close();
      const page = () =>
        fetch(`http://127.0.0.1:${port}`, { signal: AbortSignal.timeout(2000) }).then(
          (reply) => reply.text(),
          () => "closed",
        );
      await expect.poll(page, patient).toBe("page");
      expect(await output(workspace, `curl -s 127.0.0.1:${port}`)).toBe("page");
      const killed = await run(workspace, "kill $(grep -lx perdure-relay /proc/[0-9]*/comm | cut -d/ -f3)");
      expect(killed.exitCode).toBe(0);
      await expect.poll(page, patient).toBe("page");
      await workspace.close();
      await expect.poll(page, patient).toBe("closed");
    });
  },
);
