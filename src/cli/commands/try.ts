import { type Command, InvalidArgumentError } from "commander";
import type { Comparison } from "../../api/comparison.js";
import type { RunResult, Session } from "../../api/views.js";
import { MOST_WAYS, tryWays, type Way } from "../../api/ways.js";
import { PerdureError } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { onSession } from "../arguments.js";
import { cancelOnCtrlC } from "../attend.js";
import { openSession } from "../choose-session.js";
import { type Connection, connected } from "../connect.js";
import { EXIT } from "../exit.js";
import { commandLine, counted, shortId, table } from "../format.js";
import { readPrompt } from "../input.js";
import { type JsonOption, note, printResult } from "../output.js";
import { describePending } from "../pending.js";

interface Outcome {
  session: Session;
  result: RunResult;
  files: Comparison["files"];
}

function way(text: string, earlier: Way[] = []): Way[] {
  const [, agent, model] = /^(?:@([^\s=]+)(?:=|$))?(\S*)$/.exec(text) ?? [];
  if ((!agent && !model) || model?.startsWith("@"))
    throw new InvalidArgumentError("It must be MODEL, @AGENT, @AGENT=MODEL or same.");
  return [...earlier, { agent, model: model === "same" ? undefined : model || undefined }];
}

function row({ session, result, files }: Outcome): string[] {
  const sum = (part: "additions" | "deletions"): number => files.reduce((total, file) => total + file[part], 0);
  return [
    shortId(session.id),
    session.agent ? `@${session.agent} ${session.model}` : session.model,
    result.outcome ?? result.status,
    `$${session.usage.cost.toFixed(2)}`,
    `${counted(files.length, "file")} +${sum("additions")} -${sum("deletions")}`,
    oneLine(result.error ?? result.text, 60),
  ];
}

async function run(
  connection: Connection,
  given: string,
  words: string[],
  options: JsonOption & { way?: Way[] },
): Promise<void> {
  const { sessions, settings } = connection;
  const ways = options.way ?? [{}, {}];
  if (ways.length < 2 || ways.length > MOST_WAYS)
    throw new PerdureError("invalid", `Give --way from 2 to ${MOST_WAYS} times, or leave it out for two of the same.`);
  const text = await readPrompt(words, settings.limits);
  if (text === "")
    throw new PerdureError("invalid", "There is no prompt. Give it after the session, or on standard input.");
  const tries = await tryWays(sessions, (await openSession(connection, given)).id, text, ways);
  const ids = tries.map(({ fork }) => fork.id);
  note(`Trying it in ${ids.map(shortId).join(", ")}.`);
  const stopListening = cancelOnCtrlC(sessions, ids);
  const outcomes = await Promise.all(
    tries.map(async ({ fork: { id }, input }): Promise<Outcome> => {
      const result = await sessions.wait(id, { input });
      return { session: await sessions.get(id), result, files: (await sessions.compare(id)).files };
    }),
  ).finally(stopListening);
  printResult(
    options,
    { ways: outcomes },
    table(["FORK", "WAY", "RESULT", "COST", "CHANGES", "ANSWER"], outcomes.map(row)),
  );
  for (const { session, result } of outcomes)
    for (const pending of result.pending) note(describePending(shortId(session.id), pending));
  note(`To look at one: ${commandLine("diff")} FORK\nTo keep the best: ${commandLine("apply")} FORK`);
  if (outcomes.some(({ result }) => result.outcome === null)) process.exitCode = EXIT.waiting;
  else if (!outcomes.some(({ result }) => result.outcome === "completed")) process.exitCode = EXIT.failed;
}

export function define(command: Command): void {
  onSession(command)
    .argument("[prompt...]", "the task; with none, or a last -, standard input is read")
    .option("--way <way>", "a fork's MODEL, @AGENT, @AGENT=MODEL, or same; give it once for each fork", way)
    .action(connected(run));
}
