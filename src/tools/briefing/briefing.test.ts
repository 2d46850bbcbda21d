import { cpSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../../test/support/temp.js";
import { toolBench, writeTree } from "../../../test/support/tool-bench.js";
import { loadBriefing } from "./index.js";

const skill = (name, description = `About ${name}`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\nDo ${name}.\n`;
const labels = ({ conventions }) => [...conventions.matchAll(/<file path="(.*)">/g)].map(([, label]) => label);

async function brief({ context }, { budgetChars = 50_000, ...header } = {}) {
  const workspace = await context.workspace();
  return loadBriefing({ ...context, header: { ...context.header, ...header }, workspace, budgetChars });
}

test("conventions run from the project's root down, with imports, each once", async () => {
  const bench = await toolBench({
    directory: "packages/a",
    files: {
      "AGENTS.md":
        "Root. See @docs/style.md, not `@code.md`.\n```\n@code.md\n```\nAsk @alice about @types/node and @/tmp.",
      "docs/style.md": "  Style @../AGENTS.md",
      "code.md": "Not imported",
      "packages/AGENTS.md": "Overridden",
      "packages/AGENTS.override.md": "Override",
      "packages/a/AGENTS.md": Buffer.from("\uFEFFNear\r\n@../../AGENTS.md", "utf16le"),
      "packages/a/.claude/rules/x/tests.md": "Rule",
    },
  });
  symlinkSync("AGENTS.md", join(bench.root, "CLAUDE.md"));
  const briefing = await brief(bench);
  const above = ["../../AGENTS.md", "../../docs/style.md", "../AGENTS.override.md"];
  expect(labels(briefing)).toEqual([...above, "AGENTS.md", ".claude/rules/x/tests.md"]);
  expect(briefing.conventions).toContain("\n  Style @../AGENTS.md\n");
  expect(briefing.conventions).toContain(">\nNear\n@");
  expect(briefing.warnings).toEqual([]);
  expect(await brief(bench)).toEqual(briefing);
});

test("links and imports out of bounds, and broken files, give warnings while the rest loads", async () => {
  const outside = writeTree(tempDir(), { "a.md": "marker", "s/SKILL.md": skill("marker") });
  const bench = await toolBench({
    directory: "app",
    files: {
      "private.md": "marker",
      "app/AGENTS.md": `Fine @${outside}/a.md @../private.md @gone.md`,
      "app/CLAUDE.local.md": Buffer.alloc(9),
      "app/.perdure/skills/good/SKILL.md": skill("good"),
      "app/.perdure/skills/bare/SKILL.md": "Just text",
      "app/.perdure/skills/yaml/SKILL.md": "---\nname: a\nname: b\n---",
    },
  });
  symlinkSync(join(outside, "a.md"), join(bench.root, "CLAUDE.md"));
  symlinkSync(join(outside, "a.md"), join(bench.root, ".perdure/notes.md"));
  symlinkSync(join(outside, "s"), join(bench.root, ".perdure/skills/linked"));
  symlinkSync(join(outside, "a.md"), join(bench.root, ".perdure/skills/good/link"));
  const { warnings, ...briefing } = await brief(bench);
  expect(JSON.stringify(briefing)).not.toContain("marker");
  expect([labels(briefing), briefing.skills]).toEqual([["AGENTS.md"], "- good: About good"]);
  expect(warnings).toEqual(
    [
      /a\.md, which AGENTS\.md imports: it leads outside/,
      /private\.md.*outside/,
      /gone\.md.*does not exist/,
      /CLAUDE\.md.*outside/,
      /CLAUDE\.local\.md: it is not text/,
      /notes\.md/,
      /bare\/SKILL\.md.*front matter/,
      /linked\/SKILL\.md.*outside/,
      /yaml\/SKILL\.md.*not valid YAML.*line 3/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  for (const file of ["link", "../../../AGENTS.md", join(outside, "a.md")]) {
    expect((await bench.call("skill", { name: "good", file })).output).toContain("outside the skill's folder");
  }
});

test("the admin's own files reach no other owner or group, and no session without the tool", async () => {
  const HOME = writeTree(tempDir(), { ".claude/skills/b/SKILL.md": skill("marker-b") });
  const bench = await toolBench({ settings: { env: { HOME } } });
  writeTree(bench.home, { "AGENTS.md": "marker", "memory/admin.md": "marker", "skills/a/SKILL.md": skill("marker-a") });
  const own = await brief(bench);
  expect([own.memory, own.skills.split("\n").length, labels(own).length]).toEqual(["Scope user:\nmarker", 2, 1]);
  expect(JSON.stringify(await brief(bench, { owner: "bob" }))).not.toContain("marker");
  expect(JSON.stringify(await brief(bench, { group: true }))).not.toContain("marker");
  expect(await brief(bench, { tools: ["read"] })).toMatchObject({ memory: "", skills: "" });
});

test("everything fits the budget, with the nearest conventions whole and the newest memory", async () => {
  const many = (word) => Array.from({ length: 300 }, (_, index) => `${word} ${index}`).join("\n");
  const skills = Array.from({ length: 10 }, (_, at) => [
    `app/.agents/skills/${at}/SKILL.md`,
    skill(`s${at}`, "long ".repeat(99)),
  ]);
  const files = {
    "AGENTS.md": many("a general rule"),
    "app/AGENTS.md": "Near",
    "app/.perdure/notes.md": many("- note"),
  };
  const bench = await toolBench({ directory: "app", files: { ...files, ...Object.fromEntries(skills) } });
  writeTree(bench.home, { "memory/admin.md": `# People\n${many("- fact")}` });
  for (const budgetChars of [300, 1000, 3000, 9000]) {
    const { warnings, ...briefing } = await brief(bench, { budgetChars });
    expect(Object.values(briefing).join("").length).toBeLessThanOrEqual(budgetChars);
    expect(briefing.conventions).toContain("\nNear\n");
    expect(warnings.length).toBe(budgetChars < 9000 ? 1 : 0);
    if (budgetChars >= 3000) expect(briefing.memory + briefing.skills).toMatch(/# People.*fact 299.*note 299.*s9/s);
  }
});

test("skills load as people write them, and the body comes on demand", async () => {
  const bench = await toolBench({
    files: {
      ".agents/skills/a/SKILL.md": skill("colon", "Use when: asked\n  twice\nargument-hint: [a] [b]").replaceAll(
        "\n",
        "\r\n",
      ),
      ".agents/skills/a/references/x.md": "More",
      ".agents/skills/unnamed/SKILL.md": "\uFEFF---\ndescription:\u00A0>-\n\tTwo\n\tlines\n---",
      ".agents/skills/manual/SKILL.md": skill("manual", "x\ndisable-model-invocation: true"),
      ".agents/skills/README.md": "Not a skill",
      ".claude/skills/a/SKILL.md": skill("colon", "Shadowed"),
    },
  });
  const skills = "- colon: Use when: asked twice\n- unnamed: Two lines";
  expect(await brief(bench)).toMatchObject({ skills, warnings: [] });
  expect((await bench.call("skill", { name: "manual" })).output).toMatch(/skills\/manual\.\]\nDo manual\.$/);
  expect((await bench.call("skill", { name: "colon", file: "references/x.md" })).output).toBe("More");
  expect((await bench.call("skill", { name: "other" })).output).toContain("There are: colon, unnamed.");
});

test.skipIf(!process.env.SAMPLES_DIR)("every sample skill loads", async () => {
  const samples = join(process.env.SAMPLES_DIR, "skills");
  const bench = await toolBench();
  cpSync(samples, join(bench.root, ".agents/skills"), { recursive: true });
  const { skills, warnings } = await brief(bench);
  expect(warnings).toEqual([]);
  const names = skills.split("\n").map((line) => /^- (.+?): \S/.exec(line)[1]);
  expect(names).toEqual(readdirSync(samples).sort());
  for (const name of names) expect((await bench.call("skill", { name })).output).toMatch(/^(\d+\t)?# /m);
});

test.each([
  [false, true, "without"],
  [true, false, "without"],
  [true, true, "with"],
])(
  "with network=%s and ownerNetwork=%s, another owner's commands are said to run %s one",
  async (network, ownerNetwork, word) => {
    const { context } = await toolBench({ settings: { network, ownerNetwork }, header: { owner: "ann" } });
    const workspace = Object.create(await context.workspace(), { confined: { value: true } });
    const { environment } = await loadBriefing({ ...context, workspace, budgetChars: 50_000 });
    expect(environment).toContain(`in a sandbox ${word} network`);
  },
);
