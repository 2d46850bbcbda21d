import { existsSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { loadSettings } from "../../src/config/load.js";
import { HOME, SETTINGS } from "../../src/config/table.js";
import { parseList } from "../../src/project/feature-list.js";
import { BUILTIN_TOOLS } from "../../src/tools/builtin.js";
import { serversIn } from "../../src/tools/mcp/entry.js";
import { Manifest } from "../../src/transfer/bundle/archive.js";
import { tempDir } from "../support/temp.js";
import { faultsIn, LEAVES } from "./commands.js";
import { blocksOf, PAGES, ROOT, read, spansOf, tokensOf } from "./pages.js";

function anchorsOf(page: string) {
  return tokensOf(page)
    .flatMap((token) => (token.type === "heading" ? [token.text as string] : []))
    .map((text) =>
      text
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
}

function linksOf(page: string) {
  return tokensOf(page)
    .flatMap((token) => (token.type === "link" || token.type === "image" ? [token.href as string] : []))
    .filter((href) => !/^\w+:/.test(href))
    .map((href) => {
      const [path, anchor] = href.split("#");
      return { page, href, anchor, target: path ? join(dirname(page), path) : page };
    });
}

test("every relative link leads to a file, and to its heading", () => {
  const broken = PAGES.flatMap(linksOf).filter(
    ({ target, anchor }) => !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
  );
  expect(broken.map(({ page, href }) => `${page}: ${href}`)).toEqual([]);
});

test("the README links to every page", () => {
  const linked = ["README.md", ...linksOf("README.md").map(({ target }) => target)];
  expect(PAGES.filter((page) => !linked.includes(page))).toEqual([]);
});

test("every command and flag is described", () => {
  const spans = [...spansOf("docs/cli.md"), ...spansOf("docs/projects.md")].join("\n");
  const absent = LEAVES.flatMap(({ name, command }) => [
    ...(new RegExp(`^${name}\\b`, "m").test(spans) ? [] : [name]),
    ...command.options
      .filter(({ long }) => !new RegExp(`${long}(?![\\w-])`).test(spans))
      .map(({ long }) => `${name} ${long}`),
  ]);
  expect(absent).toEqual([]);
});

test("every command and flag that a page names exists, in examples that can't be run too", () => {
  const code = PAGES.flatMap((page) => [
    ...spansOf(page),
    ...blocksOf(page, "sh", "ini", "text", "").map(({ text }) => text),
  ]);
  const lines = [...code.join("\n").matchAll(/(?<=^|[|=]\S* |bin\/)perdure ((?:"[^"\n]*"|'[^'\n]*'|[^\n|&#;>)])+)/gm)];
  expect(lines.length).toBeGreaterThan(50);
  expect(lines.flatMap(([, line]) => faultsIn(line!))).toEqual([]);
  expect(["nap", "token mint", "run --loud", "--loud"].flatMap(faultsIn)).toHaveLength(4);
});

test("every variable that a page names is a setting", () => {
  const known = [HOME, ...SETTINGS].map(({ variable }) => variable);
  // A recipe names the settings that it adds.
  const named = PAGES.filter((page) => !page.startsWith("docs/recipes/")).flatMap(
    (page) => read(page).match(/\bPERDURE_[A-Z_]+/g) ?? [],
  );
  expect(named.filter((name) => !known.includes(name))).toEqual([]);
});

test("every tool is described with its parameters", () => {
  for (const { name, parameters } of BUILTIN_TOOLS) {
    const described = spansOf("docs/tools.md").filter((span) => span.startsWith(`${name} {`));
    const named = new Set(described.flatMap((span) => span.slice(name.length).match(/\w+/g) ?? []));
    expect(named, name).toEqual(new Set(Object.keys(parameters!.properties as object)));
  }
});

function loadConfig(text: string) {
  const home = tempDir();
  writeFileSync(join(home, "config.json"), text);
  return loadSettings({ home }, {});
}

const LOADERS: Record<string, (text: string) => void> = {
  "docs/bundle.md": (text) => void Manifest.parse(JSON.parse(text)),
  "docs/editors.md": (text) => {
    const { args, env } = JSON.parse(text).agent_servers.Perdure;
    expect(faultsIn(args.join(" "))).toEqual([]);
    expect(loadSettings({ home: tempDir() }, env).approve).toBe("ask");
  },
  "docs/mcp.md": (text) => {
    const warnings: string[] = [];
    const servers = serversIn(loadConfig(text).mcpServers, "config.json", warnings);
    expect([servers.map(({ name }) => name), warnings]).toEqual([["local", "remote"], []]);
  },
  "docs/network.md": (text) => expect(Object.keys(loadConfig(text).httpHeaders)).toHaveLength(1),
  "docs/projects.md": (text) => expect(parseList(Buffer.from(text)).features).toMatchObject([{ id: "add" }]),
  "docs/settings.md": (text) => expect(loadConfig(text)).toMatchObject({ idleMs: 1_800_000, limits: { steps: 400 } }),
};

test.each(PAGES.filter((page) => blocksOf(page, "json").length > 0))("the JSON in %s loads", (page) => {
  for (const { text } of blocksOf(page, "json")) (LOADERS[page] ?? JSON.parse)(text);
});
