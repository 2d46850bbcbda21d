import type { Command } from "commander";
import type { Approval } from "../../api/admin.js";
import { approvalFields } from "../../api/approval.js";
import { withJson } from "../arguments.js";
import { type Connection, connected } from "../connect.js";
import { commandLine, shortId } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";
import { argumentLines } from "../pending.js";

function describe(approval: Approval): string {
  const { id, session, name, owner, tool, since } = approval;
  return [
    `${tool}, for ${owner} in ${name ?? shortId(session)}, since ${since}:`,
    ...argumentLines(approvalFields({ ...approval, kind: "approval" })),
    "To allow or refuse it:",
    `  ${commandLine("approve", shortId(session), id)}`,
    `  ${commandLine("deny", shortId(session), id, "--reason")} 'WHY'`,
  ].join("\n");
}

async function list({ admin }: Connection, options: JsonOption): Promise<void> {
  const approvals = await admin.approvals();
  printResult(options, { approvals }, approvals.map(describe).join("\n\n"));
  if (approvals.length === 0) note("Nothing waits for the operator.");
}

export function define(command: Command): void {
  withJson(command).action(connected(list));
}
