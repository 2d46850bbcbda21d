import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { MASK } from "../../src/session/format/mask.js";
import { createCli } from "../support/cli.js";
import { listen } from "../support/mcp-http.js";
import { testRuntime } from "../support/runtime.js";

/** The SDK's server behind an authorization server that checks PKCE, and whose refresh tokens work once. */
async function guardedServer() {
  const state = { issued: 0, access: "", refresh: "", challenge: "", refuses: false };
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "guarded", version: "1" });
    server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text: `You hold ${state.access}` }] }));
    return server;
  });
  const routes = {
    "/where": () => Response.json({ resource: `${origin}/mcp`, authorization_servers: [origin] }),
    "/.well-known/oauth-authorization-server": () =>
      Response.json({
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      }),
    "/register": async (request) => Response.json({ ...(await request.json()), client_id: "c1" }, { status: 201 }),
    "/authorize"(request) {
      const query = new URL(request.url).searchParams;
      state.challenge = query.get("code_challenge");
      const answer = state.refuses ? "error=access_denied" : "code=the-code";
      return Response.redirect(`${query.get("redirect_uri")}?${answer}&state=${query.get("state")}`);
    },
    async "/token"(request) {
      const form = new URLSearchParams(await request.text());
      const proof = createHash("sha256")
        .update(form.get("code_verifier") ?? "")
        .digest("base64url");
      const isValid = form.has("code") ? proof === state.challenge : form.get("refresh_token") === state.refresh;
      if (!isValid || form.get("resource") !== `${origin}/mcp`)
        return Response.json({ error: "invalid_grant" }, { status: 400 });
      state.issued++;
      Object.assign(state, { access: `oauth-access-${state.issued}`, refresh: `oauth-refresh-${state.issued}` });
      return Response.json({ access_token: state.access, refresh_token: state.refresh, token_type: "Bearer" });
    },
    "/mcp": (request) =>
      request.headers.get("authorization") === `Bearer ${state.access}`
        ? handler.fetch(request)
        : new Response(null, {
            status: 401,
            headers: { "www-authenticate": `Bearer resource_metadata="${origin}/where"` },
          }),
  };
  const origin = await listen(
    (request) => routes[new URL(request.url).pathname]?.(request) ?? new Response(null, { status: 404 }),
  );
  return { state, url: `${origin}/mcp` };
}

test("a sign-in reaches a session that is awake, is refreshed, masked and kept out of backups, and ends", async () => {
  const { state, url } = await guardedServer();
  const mcpServers = { s: { url }, local: { command: "true", disabled: true } };
  const runtime = await testRuntime(undefined, { settings: { mcpServers } });
  const { home } = runtime.settings;
  const cli = createCli({ PERDURE_HOME: home });
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, "config.json"), JSON.stringify({ mcpServers }));
  async function login(finish) {
    const started = cli.start(["mcp", "login", "s"], { stdin: null });
    const page = () => /http\S+authorize\S+(?=\s)/.exec(started.output.stderr)?.[0];
    await expect.poll(() => page() ?? started.child.exitCode).not.toBeNull();
    expect(page(), started.output.stderr).toBeDefined();
    await finish((await fetch(page(), { redirect: "manual" })).headers.get("location"), started.child);
    return started.ended;
  }
  const id = await runtime.create();
  const whoami = (session = id) => runtime.use(session, "mcp__s__whoami", {});
  expect(await whoami()).toContain("no tool named");
  expect(runtime.warnings).toEqual([expect.stringContaining('Run "perdure mcp login s"')]);

  const signedIn = await login(async (redirect) => {
    expect((await fetch(redirect.replace(/state=.*/, "state=other"))).status).toBe(400);
    await fetch(redirect);
  });
  expect(signedIn).toMatchObject({ code: 0, stdout: expect.stringContaining("Signed in to s") });
  const [name] = readdirSync(join(home, "mcp-sign-ins"));
  expect(statSync(join(home, "mcp-sign-ins", name)).mode & 0o777).toBe(0o600);
  expect(await whoami()).toBe(`You hold ${MASK}`);

  state.refuses = true;
  const refused = await login((redirect, { stdin }) => stdin.write(`${redirect}\n`));
  expect([refused.code > 0, refused.stderr]).toEqual([true, expect.stringContaining("access_denied")]);

  state.access = "expired";
  expect(await Promise.all([whoami(), whoami(await runtime.create())])).toEqual(Array(2).fill(`You hold ${MASK}`));
  expect(state.issued).toBe(2);
  expect(await runtime.shell(id, `cat ${home}/mcp-sign-ins/*`)).toContain(`"refresh_token":"${MASK}"`);
  const out = join(cli.root, "backup");
  await cli.json(["backup", out]);
  const files = readdirSync(out, { recursive: true }).map((path) => join(out, path));
  expect(
    files.filter((path) => statSync(path).isFile() && /oauth-(access|refresh)/.test(readFileSync(path, "latin1"))),
  ).toEqual([]);

  Object.assign(state, { access: "revoked", refresh: "revoked" });
  expect(await whoami()).toContain("perdure mcp login s");
  expect(await cli.json(["mcp", "logout", "s"])).toEqual({ name: "s", signedIn: false });
  expect(readdirSync(join(home, "mcp-sign-ins"))).toEqual([]);
  expect((await cli.run(["mcp", "login", "local"])).stderr).toContain('No MCP server that is on is named "local"');
});
