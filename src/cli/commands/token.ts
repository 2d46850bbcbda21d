import type { Command } from "commander";
import type { LimitChanges, Limits, Token } from "../../api/admin.js";
import { dollars, filled, wholeNumber, withJson } from "../arguments.js";
import { type Connection, connected } from "../connect.js";
import { counted, minuteOf, table } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";

type Limit = number | "none";

interface LimitOptions extends JsonOption {
  rate?: Limit;
  dailyCost?: Limit;
}

function withLimits(command: Command): Command {
  const orNone = (parse: (text: string) => number) => (text: string) => (text === "none" ? text : parse(text));
  return withJson(command)
    .argument("<owner>", "the owner's name", filled)
    .option("--rate <count>", "messages a minute, or none", orNone(wholeNumber(1)))
    .option("--daily-cost <dollars>", "dollars in one UTC day, or none", orNone(dollars));
}

function changesOf({ rate, dailyCost }: LimitOptions): LimitChanges {
  return { messagesPerMinute: rate === "none" ? null : rate, dailyCost: dailyCost === "none" ? null : dailyCost };
}

function describeLimits({ messagesPerMinute, dailyCost }: Limits): string {
  const rate = messagesPerMinute && `${counted(messagesPerMinute, "message")} a minute`;
  return [rate, dailyCost && `$${dailyCost} a day`].filter(Boolean).join(", ") || "none";
}

function row(token: Token): string[] {
  return [token.id, token.owner, minuteOf(token.createdAt), describeLimits(token)];
}

async function create({ admin }: Connection, owner: string, options: LimitOptions): Promise<void> {
  const created = await admin.createToken({ owner, ...changesOf(options) });
  printResult(options, created, created.token);
  note(`This is ${created.id}, for ${owner}. Keep it now: only its hash is stored.`);
}

async function list({ admin }: Connection, options: JsonOption): Promise<void> {
  const tokens = await admin.tokens();
  printResult(options, { tokens }, table(["ID", "OWNER", "CREATED", "LIMITS"], tokens.map(row)));
  if (tokens.length === 0) note("No other owner has a token.");
}

async function revoke({ admin }: Connection, idOrOwner: string, options: JsonOption): Promise<void> {
  const revoked = await admin.revokeToken(idOrOwner);
  printResult(options, { revoked }, revoked.map(({ id, owner }) => `Revoked ${id} of ${owner}.`).join("\n"));
}

async function limit({ admin }: Connection, owner: string, options: LimitOptions): Promise<void> {
  const limits = await admin.setLimits(owner, changesOf(options));
  printResult(options, limits, `Limits of ${owner}: ${describeLimits(limits)}.`);
}

export function define(command: Command): void {
  withLimits(command.command("create"))
    .description("Make a token for an owner, and print it once")
    .action(connected(create));
  withJson(command.command("list")).description("List the tokens, without their secrets").action(connected(list));
  withJson(command.command("revoke"))
    .description("Revoke a token, or all of an owner's. Their sessions stay")
    .argument("<id-or-owner>", "a token's id, or an owner's name", filled)
    .action(connected(revoke));
  withLimits(command.command("limit")).description("Show or change an owner's limits").action(connected(limit));
}
