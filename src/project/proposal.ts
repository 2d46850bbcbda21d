import { messageOf, PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { validate } from "../base/validate.js";
import { Backlog } from "./backlog.js";
import { type Feature, type FeatureList, parseList } from "./feature-list.js";
import { type Change, edited } from "./mark.js";
import { type PlanChange, Proposal } from "./state.js";

// What an agent can ask for in its last message. Plain text works with every agent, whatever its tools.

const BLOCK = /^[ \t]*(`{3,})proposal[ \t]*\r?\n([\s\S]*?)^[ \t]*\1/gim;

export function splitReply(text: string): { reply: string; proposed: string | undefined } {
  return { reply: text.replace(BLOCK, "").trim(), proposed: [...text.matchAll(BLOCK)].at(-1)?.[2] };
}

/** Why the agent says that it can't go on. */
export function blockedBy(reply: string): string | undefined {
  const reason = /^[*_#> \t]*BLOCKED[*_]*:[*_\s]*([\s\S]+)/m.exec(reply)?.[1];
  return reason && !/^(no|none|nothing|n\/a)\W*$/im.test(reason.split("\n")[0] ?? "") ? reason : undefined;
}

/** The list as `feature`'s proposal would have it. A feature that is split keeps its check, and waits for its parts. */
export function planned(
  list: FeatureList,
  feature: Feature,
  { checks = {}, add = [], split = [] }: Proposal,
): FeatureList {
  const before = new Backlog(list.features, new Map());
  const edits = Object.entries(checks).map(([id, verify]): Change => {
    const owner = before.get(id);
    if (!owner) throw new PerdureError("invalid", `"checks" names ${id}, which is no feature.`);
    return [[...list.path, owner.index, "verify"], verify];
  });
  const { category, dependsOn, item } = feature;
  const parts = split.map((part) => ({
    priority: item.priority,
    ...part,
    dependsOn: [...dependsOn, ...(part.dependsOn ?? [])],
  }));
  for (const added of [...parts, ...add]) {
    if (before.get(added.id)) throw new PerdureError("invalid", `There is a feature ${added.id} already.`);
    edits.push([[...list.path, -1], { ...added, category: category ?? undefined, passes: false }]);
  }
  const waitsFor = [...dependsOn, ...split.map(({ id }) => id)];
  if (split.length > 0) edits.push([[...list.path, feature.index, "dependsOn"], waitsFor]);
  const next = parseList(edited(list, edits, { formattingOptions: { insertSpaces: true, tabSize: 2 } }));
  const after = new Backlog(next.features, new Map());
  const stuck = next.features.find((each) => {
    const old = before.get(each.id);
    return after.obstacleTo(each) && !(old && before.obstacleTo(old));
  });
  if (stuck) throw new PerdureError("invalid", `Feature ${stuck.id} could never start. ${after.obstacleTo(stuck)}`);
  return next;
}

/** A proposal that can be applied, or what is wrong with it. */
export function readProposal(
  text: string,
  list: FeatureList,
  feature: Feature,
  tests: readonly string[],
): Proposal | string {
  try {
    const proposal = validate(Proposal, JSON.parse(text), "proposal");
    planned(list, feature, proposal);
    if (summaryOf({ proposal, tests: [...tests] }).length > 0) return proposal;
    return "It changes nothing. To change a test, edit the file and end the same message with the proposal.";
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof PerdureError) return messageOf(error);
    throw error;
  }
}

/** One line for each thing that it changes. */
export function summaryOf({ proposal, tests }: Pick<PlanChange, "proposal" | "tests">): string[] {
  const { checks = {}, add = [], split = [], why } = proposal;
  const ids = (features: readonly { id: string }[]): string => features.map(({ id }) => id).join(", ");
  const what = [
    tests.length > 0 && `Changed the tests in ${tests.join(", ")}`,
    Object.keys(checks).length > 0 && `Changed the check of ${Object.keys(checks).join(", ")}`,
    add.length > 0 && `Added ${ids(add)}`,
    split.length > 0 && `Split off ${ids(split)}`,
  ];
  return what.flatMap((line) => (line ? [oneLine(`${line}: ${why}`, 600)] : []));
}
