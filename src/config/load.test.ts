import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempDir } from "../../test/support/temp.js";
import { CHANNEL_NAMES } from "./channels.js";
import { defaultSettings } from "./defaults.js";
import { loadSettings } from "./load.js";
import { HOME, SETTINGS } from "./table.js";

function home(config?: string | Buffer) {
  const PERDURE_HOME = tempDir();
  if (config !== undefined) writeFileSync(join(PERDURE_HOME, "config.json"), config);
  return { PERDURE_HOME };
}

describe("loadSettings", () => {
  it("gives the defaults when nothing is set", () => {
    const env = { HOME: tempDir(), PERDURE_MODEL: "" };
    expect(loadSettings({}, env)).toEqual(defaultSettings(join(env.HOME, ".perdure"), env));
  });

  it("prefers a flag to the environment, and that to config.json", () => {
    const env = home('{"model": "a/config", "summaryModel": "a/config", "idle": "30s", "limits": {"steps": 7}}');
    const settings = loadSettings(
      { model: "a/flag", approve: undefined },
      { ...env, PERDURE_MODEL: "a/env", PERDURE_SUMMARY_MODEL: "a/env", PERDURE_MAX_MESSAGE_BYTES: "2KB" },
    );
    expect(settings).toMatchObject({ model: "a/flag", summaryModel: "a/env", idleMs: 30_000, approve: "ask" });
    expect(settings.limits).toMatchObject({ steps: 7, messageBytes: 2048, jsonDepth: 100 });
    expect(loadSettings({}, home()).limits.steps).toBe(200);
  });

  it("reads lists, mounts and paths", () => {
    const env = home('{"workspace": "work", "channels": {"discord": {"allow": ["80351110224678912", 7]}}}');
    const variables = { HOME: "/u", PERDURE_MOUNTS: "~/a, /b:rw", PERDURE_PROTECTED_PATHS: "*.{a,b},c" };
    expect(loadSettings({}, { ...env, ...variables, PERDURE_TELEGRAM_ALLOW: "1, 2," })).toMatchObject({
      workspace: join(env.PERDURE_HOME, "work"),
      mounts: [
        { path: "/u/a", writable: false },
        { path: "/b", writable: true },
      ],
      protectedPaths: ["*.{a,b}", "c"],
      channels: { telegram: { allow: ["1", "2"] }, discord: { allow: ["80351110224678912", "7"] } },
    });
  });

  const plain = '{\n  "instructions": "Grüße"\n}';
  it.each([
    ["a byte order mark", `\uFEFF${plain}`],
    ["CRLF", plain.replaceAll("\n", "\r\n")],
    ["UTF-16", Buffer.from(`\uFEFF${plain}`, "utf16le")],
    ["Windows-1252", Buffer.from(plain, "latin1")],
    ["comments and a trailing comma", '// mine\n{"instructions": "Grüße", /* more later */}'],
  ])("reads a config.json with %s", (_, config) => {
    expect(loadSettings({}, home(config)).instructions).toBe("Grüße");
  });

  it.each([
    [{ PERDURE_MODLE: "x" }, "Unknown setting PERDURE_MODLE in the environment. Did you mean PERDURE_MODEL?"],
    [{ PERDURE_APPROVE: "always" }, 'PERDURE_APPROVE must be one of ask, auto, sandbox, plan, not "always".'],
    [{ PERDURE_IDLE: "10" }, "PERDURE_IDLE must be a duration with its unit"],
    [{ PERDURE_MAX_COST: "-1" }, "PERDURE_MAX_COST must be an amount"],
    [{ PERDURE_URL: "localhost:7370" }, "PERDURE_URL must be a URL"],
  ])("names the variable in %j", (variables, message) => {
    expect(() => loadSettings({}, { ...home(), ...variables })).toThrow(message);
  });

  it.each([
    ['{"aprove": "ask"}', /Unknown setting "aprove" in .*config.json. Did you mean approve\?/],
    ['{"limits": {"steps": 0}}', /"limits.steps" in .*config.json must be a whole number/],
    ['{"limits": 3}', /"limits" .* must be an object/],
    ['{"__proto__": {"approve": "auto"}}', /Unknown setting "__proto__"/],
    ['{"channels": {"discord": {"allow": [80351110224678912]}}}', /channels.discord.allow/],
    ['{\n"model" "x"}', /config.json is not valid JSON at line 2, column 9/],
    ["[]", /must hold a JSON object/],
  ])("names the fault in %s", (config, message) => {
    expect(() => loadSettings({}, home(config))).toThrow(message);
  });

  it("refuses a config.json that is a directory", () => {
    const env = home();
    mkdirSync(join(env.PERDURE_HOME, "config.json"));
    expect(() => loadSettings({}, env)).toThrow("it is not a file");
  });

  it("keeps a secret out of its error", () => {
    const load = () => loadSettings({}, { ...home(), PERDURE_DATABASE_URL: "mysql://me:hunter22@db/x" });
    expect(load).toThrow(/^PERDURE_DATABASE_URL must be a URL that starts with [a-z:/ ]+\.$/);
  });

  it("ignores the variables that Kubernetes sets for a service named perdure", () => {
    const env = { ...home(), KUBERNETES_SERVICE_HOST: "x", PERDURE_PORT: "tcp://x:1", PERDURE_SERVICE_HOST: "x" };
    expect(loadSettings({}, env).approve).toBe("ask");
  });
});

it("has every setting in docs/settings.md", () => {
  const page = readFileSync(new URL("../../docs/settings.md", import.meta.url), "utf8").replaceAll(/<\w+>/g, "CHANNEL");
  const general = (name: string) => name.replace(new RegExp(CHANNEL_NAMES.join("|"), "i"), "CHANNEL");
  const names = [HOME.variable, ...SETTINGS.flatMap(({ key, variable }) => [key, variable])];
  expect(names.filter((name) => !page.includes(`\`${general(name)}\``))).toEqual([]);
});
