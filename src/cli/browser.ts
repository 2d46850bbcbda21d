import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { PerdureError } from "../base/errors.js";
import { deferred, settlesWithin } from "../base/wait.js";
import type { Browser } from "../tools/mcp/sign-in.js";
import { note } from "./output.js";

const PATIENCE_MS = 600_000;

function openPage(url: URL): void {
  const program = process.env.BROWSER || (process.platform === "darwin" ? "open" : "xdg-open");
  // The address is printed too, so a machine with no browser loses nothing.
  spawn(program, [url.href], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}

/** Takes the redirect of a sign-in on loopback, or pasted from a browser on another machine. Port 0 is any free one. */
export async function withBrowser<T>(port: number, use: (browser: Browser) => Promise<T>): Promise<T> {
  const state = randomBytes(24).toString("base64url");
  const answer = deferred<URLSearchParams>();
  const take = (address: string): boolean => {
    const query = new URLSearchParams(address.trim().replace(/^[^?]*|#.*/g, ""));
    if (query.get("state") === state) answer.resolve(query);
    return query.get("state") === state;
  };
  const server = createServer(({ url = "" }, response) => {
    const isOurs = take(url);
    response.writeHead(isOurs ? 200 : 400, { "content-type": "text/plain; charset=utf-8" });
    response.end(isOurs ? "You can close this page and return to the terminal." : "This is not the sign-in under way.");
  }).listen(port, "127.0.0.1");
  await once(server, "listening");
  const visit = async (url: URL): Promise<URLSearchParams> => {
    note(
      `Sign in at this address:\n\n${url.href}\n\nIf the browser is on another machine, paste the address that it ends on.`,
    );
    if (process.stderr.isTTY || process.env.BROWSER) openPage(url);
    const pasted = createInterface({ input: process.stdin, terminal: false }).on("line", (line) => {
      if (line.trim() && !take(line)) note("That is not the end of this sign-in. Paste the whole address.");
    });
    const inTime = await settlesWithin(answer.promise, PATIENCE_MS);
    pasted.close();
    if (!inTime) throw new PerdureError("failed", "no answer came within 10 minutes");
    return answer.promise;
  };
  // Those who register a client by hand usually name localhost, which must then match to the letter.
  const origin = port ? `localhost:${port}` : `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return use({ redirectUrl: `http://${origin}/callback`, state, visit }).finally(() =>
    server.close().closeAllConnections(),
  );
}
