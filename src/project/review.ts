import { ask } from "./agent.js";
import { setUp } from "./checks.js";
import { SET_ASIDE } from "./git.js";
import type { Harness } from "./harness.js";
import { AT_LIMIT } from "./prompts.js";
import type { Job } from "./state.js";

export interface Review {
  verdict: "pass" | "fail" | "unsure";
  text: string;
}

const DID_NOT = String.raw`\bI (?:could ?n[o'’]t|can(?:not|['’]t)|did ?n[o'’]t|was(?: unable| not able|n['’]t able) to)`;
const DID_NOT_LOOK = new RegExp(`${DID_NOT} (?:look|open|access|judge)\\b`, "i");
const DID_NOT_TRY = new RegExp(`${DID_NOT} (?:run|try|test|verify|check|reach)\\b`, "i");

/** A pass counts only from a reviewer that had something to go on. A proposal is judged by reading, with no `hasTried`. */
export function verdictIn(text: string, hasTried?: boolean): Review["verdict"] {
  const word = /^\W*VERDICT\W+(\w+)\W*$/i.exec(
    text.split("\n").findLast((line) => /^\W*VERDICT/i.test(line)) ?? "",
  )?.[1];
  if (word?.toUpperCase() === "UNSURE") return "unsure";
  if (word?.toUpperCase() !== "PASS") return "fail";
  const isUntried = hasTried === false || (hasTried && DID_NOT_TRY.test(text));
  return isUntried || DID_NOT_LOOK.test(text) ? "unsure" : "pass";
}

/** What the agent under review saved with `memory` would be in its reviewer's instructions. */
async function dropMemory({ sessions }: Harness, session: string): Promise<void> {
  const [created] = await sessions.entries(session, { limit: 1, types: ["created"] });
  if (created?.type === "created" && created.agent === undefined)
    await sessions.update(session, { tools: created.tools.filter((name) => name !== "memory") });
}

/**
 * Asks the job's fresh reviewer, and then makes the files those of the job's tree again. A proposal is reviewed on the
 * last good commit, so that nothing the agent wrote reaches the reviewer as instructions.
 */
export async function review(harness: Harness, job: Job, request: string): Promise<Review> {
  const { session, tree, change } = job.review as NonNullable<Job["review"]>;
  const { status } = await harness.session(session, `review of ${job.feature}`);
  await dropMemory(harness, session);
  if (!change && status === "idle") await setUp(harness, session);
  const { text, atLimit } = await ask(harness, job, session, request, "review");
  await harness.rest(session);
  await harness.git.setAside(SET_ASIDE, `Left behind by the review in ${session}`, tree);
  const { messages } = await harness.sessions.messages(session, { limit: 1000 });
  const hasTried = messages.some(({ calls }) => calls?.some((call) => call.status === "ok"));
  harness.state.sessions++;
  job.review = undefined;
  if (atLimit) return { verdict: "unsure", text: AT_LIMIT };
  return { verdict: verdictIn(text, change ? undefined : hasTried), text };
}
