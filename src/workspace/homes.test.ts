import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { withoutCredentials } from "./credentials.js";
import { fixture, noBubblewrap, output, put, run } from "./fixture.suite.js";
import { captureToolchain } from "./toolchain.js";

test.each([
  [
    "registry=https://a:marker@npm.example/\n//npm.example/:_authToken=marker\n_password = marker\n; old marker\nsave-exact=true",
    "registry=https://npm.example/\nsave-exact=true\n",
  ],
  [
    'key="-----BEGIN PRIVATE KEY-----\\nmarker"\n@my:registry=https://npm.example/?t=marker',
    "@my:registry=https://npm.example/\n",
  ],
  [
    "npmScopes:\n  my:\n    npmAuthToken: >\n      marker\n    npmRegistryServer: https://npm.example",
    "npmScopes:\n  my:\n    npmRegistryServer: https://npm.example\n",
  ],
  ['"//npm.example/:_authToken" "marker"\nregistry "https://npm.example"', 'registry "https://npm.example"\n'],
  ['[registries]\nmy = { index = "https://c.example", token = "marker" }', "[registries]\n"],
  ['[registry]\ntoken = """\nmarker\n"""', ""],
  [
    "[global]\r\nextra-index-url =\r\n  https://marker@pypi.example/simple\r\n",
    "[global]\nextra-index-url =\n  https://pypi.example/simple\n",
  ],
])("a package manager's settings lose their credentials: %j", (text, kept) => {
  expect(withoutCredentials(text)).toBe(kept);
});

describe.skipIf(noBubblewrap)("the sandbox's home", () => {
  const INSTALL =
    "mkdir -p ~/.local/bin; printf '#!/bin/sh\\necho installed' > ~/.local/bin/tool; chmod +x ~/.local/bin/tool";

  test("registries come along without their credentials, and follow the user's", async () => {
    const { open, user, settings } = fixture("bubblewrap");
    put(user, {
      ".npmrc": "registry=https://npm.example/\n//npm.example/:_authToken=marker-1\n",
      ".config/pip/pip.conf": "[global]\nindex-url = https://ada:marker-2@pypi.example/simple\n",
    });
    const terminal = {
      PIP_INDEX_URL: "https://ada:marker-3@pypi.example/other",
      COREPACK_NPM_REGISTRY: "https://npm.example",
      COREPACK_NPM_TOKEN: "marker-4",
    };
    const toolchain = captureToolchain({ ...settings.env, ...terminal });
    expect(JSON.stringify(toolchain)).not.toContain("marker");
    const first = await open({ toolchain, homeKey: "one" });
    const look = "npm config get registry; echo $PIP_INDEX_URL $COREPACK_NPM_REGISTRY; tail -1 ~/.config/pip/pip.conf";
    expect(await output(first, `${look}; env | grep marker-; grep -rsh marker- ~; npm config set fund=false`)).toBe(
      "https://npm.example/\nhttps://pypi.example/other https://npm.example\nindex-url = https://pypi.example/simple",
    );
    expect(await output(await open({ session: "b", homeKey: "one" }), "cat ~/.npmrc")).toContain("fund=false");
    put(user, { ".npmrc": "registry=https://new.example/\n" });
    expect(await output(await open({ session: "c", homeKey: "one" }), "cat ~/.npmrc")).toBe(
      "registry=https://new.example/",
    );
    expect(await output(await open({ session: "d", trusted: false }), "env | grep example; grep -rs example ~")).toBe(
      "",
    );
  });

  test("a virtualenv finds uv's interpreter, and a link to anything else opens nothing", async () => {
    const { open, user, root } = fixture("bubblewrap");
    const python = ".local/share/uv/python/cpython-3.12/bin/python";
    put(user, {
      [python]: "#!/bin/sh\necho python",
      ".local/share/uv/credentials/credentials.toml": "",
      "private/bin/x": "#!/bin/sh\necho private",
    });
    mkdirSync(join(root, ".venv/bin"), { recursive: true });
    symlinkSync(join(user, python), join(root, ".venv/bin/python"));
    symlinkSync(join(user, "private/bin/x"), join(root, ".venv/bin/python3"));
    expect(await output(await open(), ".venv/bin/python; .venv/bin/python3 2>/dev/null; ls ~/.local/share/uv")).toBe(
      "python\npython",
    );
  });

  test("what is installed in ~/.local/bin lasts, beside the user's own programs, and never reaches theirs", async () => {
    const { open, user, settings } = fixture("bubblewrap");
    put(user, {
      ".local/bin/mine": "#!/bin/sh\necho mine",
      ".local/share/tools/t/bin/t": "#!/bin/sh\necho linked",
      ".local/lib/node_modules/x/x": "x\n",
    });
    symlinkSync("../share/tools/t/bin/t", join(user, ".local/bin/t"));
    settings.env = { ...settings.env, PATH: `${user}/.local/bin:/usr/bin:/bin` };
    const first = await open({ homeKey: "one" });
    expect(await output(first, `${INSTALL}; mkdir ~/.local/lib/node_modules/y`)).toBe("");
    expect((await run(first, "echo >> ~/.local/bin/mine")).output).toContain("Read-only");
    const look = "mine; t; cat ~/.local/lib/node_modules/x/x; tool 2>/dev/null";
    expect(await output(await open({ session: "b", homeKey: "one" }), look)).toBe("mine\nlinked\nx\ninstalled");
    expect(await output(await open({ session: "c", homeKey: "two" }), look)).toBe("mine\nlinked\nx");
    expect((await run(first, `${look}; touch ~/thrown`, { emptyHome: true })).output).toBe("mine\nlinked\nx\n");
    expect(await output(first, "tool; ls ~/thrown 2>/dev/null")).toBe("installed");
    expect(readdirSync(join(user, ".local/bin"))).toEqual(["mine", "t"]);
  });

  test("private paths are a session's own, through sleep", async () => {
    const { open } = fixture("bubblewrap");
    const options = { homeKey: "one", privatePaths: ["~/.agent/sessions"] };
    const first = await open(options);
    await run(first, "touch ~/.agent/shared ~/.agent/sessions/own");
    await first.close();
    const look = "ls ~/.agent/shared ~/.agent/sessions/* 2>/dev/null | wc -l";
    expect([
      await output(await open(options), look),
      await output(await open({ ...options, session: "b" }), look),
    ]).toEqual(["2", "1"]);
    await expect(open({ privatePaths: ["a/../../x"] })).rejects.toThrow("not a folder under $HOME");
  });

  test("a link that a command leaves in the home leads neither the next start nor a file tool out of it", async () => {
    const { open, user } = fixture("bubblewrap");
    put(user, { ".npmrc": "fund=false\n", "outside/marker": "kept" });
    const first = await open({ homeKey: "one" });
    await run(
      first,
      `rm -r ~/.npmrc ~/.config; ln -s ~/outside/marker ~/.npmrc; ln -s ~/outside ~/.config; ln -s /etc ~/etc`,
    );
    put(user, { ".npmrc": "fund=true\n" });
    await expect(first.resolve("~/etc/passwd", "read")).rejects.toMatchObject({ code: "forbidden" });
    await expect(first.resolve("~/.npmrc", "read")).rejects.toMatchObject({ code: "forbidden" });
    expect(await output(await open({ session: "b", homeKey: "one" }), "cat ~/.npmrc")).toBe("fund=true");
    expect([readdirSync(join(user, "outside")), readFileSync(join(user, "outside/marker"), "utf8")]).toEqual([
      ["marker"],
      "kept",
    ]);
  });

  test("file tools reach the session's own /tmp and home, but write nothing beside the workspace", async () => {
    const { open, user } = fixture("bubblewrap");
    const workspace = await open({ homeKey: "one" });
    writeFileSync(await workspace.resolve("a", "write"), "");
    await run(workspace, "echo 1 > /tmp/x; echo 2 > ~/y");
    for (const [path, text] of [
      ["/tmp/x", "1\n"],
      ["~/y", "2\n"],
      [join(user, "y"), "2\n"],
    ])
      expect(readFileSync(await workspace.resolve(path, "read"), "utf8")).toBe(text);
    for (const path of ["/tmp/new", "~/new"]) writeFileSync(await workspace.resolve(path, "write"), "3");
    expect([await output(workspace, "cat /tmp/new ~/new"), existsSync(join(user, "new"))]).toEqual(["33", false]);
    for (const path of ["../x", "../../x", join(user, "code/other/x")])
      await expect(workspace.resolve(path, "write"), path).rejects.toMatchObject({ code: "forbidden" });
    await expect((await open({ session: "b" })).resolve("/tmp/x", "read")).rejects.toMatchObject({ code: "forbidden" });
  });

  test("a session of the first release keeps the home that it has", async () => {
    const { open, settings, place } = fixture("bubblewrap");
    put(join(settings.home, "sandboxes", place.session), { "home/old": "kept" });
    expect(await output(await open({ homeKey: "one" }), "cat ~/old")).toBe("kept");
  });
});
