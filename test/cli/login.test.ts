import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { MASK } from "../../src/session/format/mask.js";
import { missing } from "../support/programs.js";
import { call, filesUnder, inTurn, read, scriptedCli } from "./support.js";

const KEY = "stored-Qw3rty-0123456789";

test.skipIf(missing("bwrap"))(
  "a stored key is used and masked, and stays out of sandboxes, bundles and backups",
  async () => {
    const cli = await scriptedCli(inTurn(call("shell", { command: "env; cat home/keys.json" }), "Done."), {
      PERDURE_APPROVE: "auto",
      PERDURE_SANDBOX: "bubblewrap",
    });
    expect(await cli.run(["login", "compatible"], { stdin: "two words" })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no key"),
    });
    expect((await cli.run(["login", KEY])).stderr).toMatch(
      /^error: The provider must be one of anthropic[a-z, ]*\.\n$/,
    );
    const stored = await cli.run(["login", "compatible"], { stdin: `${KEY}\r\n` });
    expect([stored.code, stored.stdout.includes(KEY), statSync(join(cli.home, "keys.json")).mode & 0o777]).toEqual([
      0,
      false,
      0o600,
    ]);

    // The workspace holds the home, as when a person works in their own home directory.
    const run = (env: Record<string, string>) => cli.json(["run", "Look"], { cwd: cli.root, env });
    const { session } = await run({});
    expect(cli.provider.requests[1]!.headers.authorization).toBe(`Bearer ${KEY}`);
    expect(cli.provider.requests[1]!.results[0]).toContain("No such file");
    await run({ PERDURE_SANDBOX: "none", PERDURE_COMPATIBLE_API_KEY: "from-the-environment" });
    expect(cli.provider.requests[3]!.headers.authorization).toBe("Bearer from-the-environment");
    expect(cli.provider.requests[3]!.results[0]).toContain(`"compatible": "${MASK}"`);
    expect(cli.provider.requests.map(({ raw }) => raw).join()).not.toContain(KEY);

    expect((await cli.json(["diff", session])).files).toEqual([]);
    const { file } = await cli.json(["export", session]);
    const { directory } = await cli.json(["backup", join(cli.root, "copy")]);
    expect(gunzipSync(readFileSync(file)).includes(KEY)).toBe(false);
    expect(filesUnder(directory).filter((path) => read(path).includes(KEY))).toEqual([]);
    expect(await cli.json(["logout", "compatible"])).toEqual({ provider: "compatible", removed: true });
    expect(read(cli.home, "keys.json")).not.toContain(KEY);
  },
);
