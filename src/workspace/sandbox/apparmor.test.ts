import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../../test/support/temp.js";
import { put } from "../fixture.suite.js";
import { appArmorFix, isAppArmorDenial } from "./apparmor.js";

test.each([
  ["bwrap: setting up uid map: Permission denied", "on", true],
  ["bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "on", true],
  ["bwrap: setting up uid map: Permission denied", "off", false],
  ["bwrap: setting up uid map: Permission denied", "absent", false],
  ["bwrap: Can't mount proc on /newroot/proc: Operation not permitted", "on", false],
])("%s, with the restriction %s", (complaint, state, isAppArmor) => {
  const folder = tempDir();
  put(folder, { on: "1\n", off: "0\n" });
  expect(isAppArmorDenial(complaint, join(folder, state))).toBe(isAppArmor);
});

test.each(["compose.yaml", "docs/sandbox-setup.md"])("%s gives the profile that doctor gives", (file) => {
  const [profile] = /'abi .*'/.exec(appArmorFix("/usr/bin/bwrap"))!;
  expect(readFileSync(join(import.meta.dirname, "../../..", file), "utf8")).toContain(profile);
});
