import { realpath } from "node:fs/promises";
import type { Command } from "commander";
import { PerdureError } from "../../base/errors.js";
import { type DirectorySettings, needsTrust, readSettings, setTrust } from "../../tools/project-settings/read.js";
import { identifyProject } from "../../workspace/project.js";
import { withJson } from "../arguments.js";
import { confirm } from "../confirm.js";
import { type JsonOption, note, printResult, warn } from "../output.js";
import { localSettings, withTrust } from "../own-home.js";

/** In full, since this is what the person agrees to. */
function show({ directory, allow, hooks }: DirectorySettings): void {
  note(`${directory}/.claude`);
  for (const { text } of allow) note(`  runs unasked: ${text}`);
  for (const { event, matcher, only, command } of hooks)
    note(`  ${[event, matcher, only && `if ${only.text}`].filter(Boolean).join(" ")} hook: ${command}`);
}

async function trust(options: JsonOption & { yes?: boolean; revoke?: boolean }): Promise<void> {
  const settings = localSettings();
  const here = await realpath(settings.workspace ?? process.cwd());
  const { root } = await identifyProject(here, settings.home);
  const all = await Promise.all([...new Set([root, here])].map(readSettings));
  const trusted = !options.revoke;
  const chosen = trusted ? all.filter(needsTrust) : all;
  if (trusted) {
    for (const warning of all.flatMap(({ warnings, ignored }) => [...warnings, ...ignored])) warn(warning);
    if (chosen.length === 0)
      throw new PerdureError("not_found", `${root}/.claude/settings.json has no allow rule or hook to trust.`);
    chosen.forEach(show);
    if (!options.yes) await confirm("Let this project's sessions follow these? Hooks run in the sandbox.");
  }
  await withTrust(settings, async (records) => {
    for (const each of chosen) await setTrust(each, records, trusted);
  });
  const done = trusted ? "Trusted from the next message on, until they change." : "The allow rules and hooks are off.";
  printResult(options, { directories: chosen.map(({ directory }) => directory), trusted }, done);
}

export function define(command: Command): void {
  withJson(command).option("-y, --yes", "don't ask first").option("--revoke", "take the trust back").action(trust);
}
