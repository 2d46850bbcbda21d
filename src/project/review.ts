import { ask } from "./agent.js";
import { setUp } from "./checks.js";
import { SET_ASIDE } from "./git.js";
import type { Harness } from "./harness.js";
import { rest } from "./rest.js";
import type { Job } from "./state.js";

export interface Review {
  verdict: "pass" | "fail" | "unsure";
  text: string;
}

const DID_NOT_LOOK =
  /\bI (?:could ?n[o'’]t|can(?:not|['’]t)|did ?n[o'’]t|was(?: unable| not able|n['’]t able) to) (?:look|open|run|try|test|verify|check|access|reach|judge)\b/i;

/** A pass counts only from a reviewer that had something to go on. */
export function verdictIn(text: string, hasLooked: boolean): Review["verdict"] {
  const word = /^\W*VERDICT\W+(\w+)\W*$/i.exec(
    text.split("\n").findLast((line) => /^\W*VERDICT/i.test(line)) ?? "",
  )?.[1];
  if (word?.toUpperCase() === "UNSURE") return "unsure";
  if (word?.toUpperCase() !== "PASS") return "fail";
  return hasLooked && !DID_NOT_LOOK.test(text) ? "pass" : "unsure";
}

/**
 * Asks the job's fresh reviewer, and then makes the files those of the job's tree again. A proposal is reviewed on the
 * last good commit, so that nothing the agent wrote reaches the reviewer as instructions.
 */
export async function review(harness: Harness, job: Job, request: string): Promise<Review> {
  const { session, tree, change } = job.review as NonNullable<Job["review"]>;
  const { status } = await harness.session(session, `review of ${job.feature}`);
  if (!change && status === "idle") await setUp(harness, session);
  const { text } = await ask(harness, job, session, request, "review");
  await rest(harness, session);
  await harness.git.setAside(SET_ASIDE, `Left behind by the review in ${session}`, tree);
  const { messages } = await harness.sessions.messages(session, { limit: 1000 });
  const hasLooked = change !== undefined || messages.some(({ calls }) => calls?.some((call) => call.status === "ok"));
  harness.state.sessions++;
  job.review = undefined;
  return { verdict: verdictIn(text, hasLooked), text };
}
