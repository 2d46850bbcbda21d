import { expect, test } from "vitest";
import { agent, feature, honest, repository } from "../project/support.js";
import { testGateway } from "../support/gateway.js";
import { tempDir } from "../support/temp.js";
import { noChromium, sees, signedIn } from "./browser.js";

test.skipIf(noChromium)("a project is started, paused, given a note and resumed from the page", async () => {
  const repo = repository(tempDir());
  repo.commit({ "feature_list.json": [feature("a")] });
  const script = agent((turn) => (turn.text.includes("<b>Use tabs</b>") ? honest(turn) : { hang: true }));
  const page = await signedIn(await testGateway({ script }));
  const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
  await page.getByRole("tab", { name: "Projects" }).click();
  await press("Start a project");
  await page.getByLabel("Directory on the gateway's machine").fill(repo.directory);
  await press("Start");
  await press("Pause");
  await sees(page, "The run was interrupted.");
  await press("Leave a note");
  await page.getByRole("textbox", { name: "Note", exact: true }).fill("<b>Use tabs</b>");
  await press("Save");
  await sees(page, "Note for the next session: <b>Use tabs</b>");
  await press("Resume");
  await sees(page, "All passing");
  expect(repo.subjects()).toEqual(["Start", "Feature a: Make a"]);
});
