import { join } from "node:path";
import { expect, test } from "vitest";
import { agent, feature, testProject } from "./support.js";

const write = (list: unknown) => `echo '${JSON.stringify(list)}' > feature_list.json`;

test("the initializer's batches are validated, a minimum is enforced, and a stopped init goes on", async () => {
  const [a, b, c] = [feature("a"), feature("b"), feature("c", { dependsOn: ["b"] })];
  const turns = [
    "printf '[\\n{,]' > feature_list.json",
    write([{ ...a, passes: true }]),
    write([a, b]),
    write([c]),
    "true",
    `${write([a, b, c])}; echo Plan > progress.md; echo 'exit 3' > init.sh`,
    "true",
    "echo true > init.sh",
  ];
  const project = await testProject(
    undefined,
    agent(() => turns.shift()!),
  );
  project.commit({ "README.md": "Mine" });
  project.write({ "../spec.txt": "Build three things.", "README.md": "Edited" });
  const options = { command: "init" as const, spec: join(project.root, "spec.txt"), features: 3, maxAttempts: 2 };
  await expect(project.outcome(options)).rejects.toThrow("uncommitted work, which was left as it is: README.md");
  project.git("commit", "-qam", "Edit");

  expect((await project.outcome(options)).project.stopped).toMatch(/2 tries.*"passes" of feature 1 must be false/);
  await expect(project.run()).rejects.toThrow("init was interrupted");
  expect((await project.outcome(options)).project.stopped).toContain("needs at least 3");
  expect((await project.outcome(options)).project).toMatchObject({ total: 3, passing: 0, sessions: 1, stopped: null });
  const told = project.told();
  expect(told[0]).toMatch(/200 or more[\s\S]*Build three things/);
  expect(told[1]).toContain("feature_list.json, line 2: this is not valid JSON");
  expect(told[4]).toContain("Feature a was gone");
  expect(told[7]).toContain("init.sh exited with 3");
  expect([project.subjects(), project.dirt()]).toEqual([["Start", "Edit", "Plan 3 features"], ""]);
  expect(project.git("ls-files", "--stage", "init.sh")).toMatch(/^100755/);
  expect(project.read("project_spec.md")).toBe("Build three things.\n");
});
