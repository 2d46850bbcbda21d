import { type Command, Option } from "commander";
import { Signature } from "../../api/admin.js";
import { PerdureError } from "../../base/errors.js";
import { filled, onSession, withJson } from "../arguments.js";
import { type Connection, connected } from "../connect.js";
import { minuteOf, shortId, table } from "../format.js";
import { type JsonOption, note, printResult } from "../output.js";

/** A secret on the command line would show in the list of processes. */
function secretIn(variable: string | undefined): string | undefined {
  if (variable === undefined || process.env[variable]) return variable && process.env[variable];
  throw new PerdureError("invalid", "--secret-from takes the name of an environment variable that is set.");
}

async function create(
  { admin, url = "" }: Connection,
  session: string,
  options: JsonOption & { name?: string; chat?: string; signature?: Signature; secretFrom?: string },
): Promise<void> {
  const { name, chat, signature, secretFrom } = options;
  const hook = await admin.createWebhook(session, { name, chat, signature, secret: secretIn(secretFrom) });
  const proof = signature
    ? `Signed with: ${secretFrom ? `$${secretFrom}` : hook.secret}`
    : `Authorization: Bearer ${hook.secret}`;
  printResult(options, hook, `POST ${url.replace(/\/+$/, "")}${hook.path}\n${proof}`);
  if (hook.chat) note(`Replies go to the chat ${hook.chat}.`);
  if (!signature)
    note("Keep the secret now: only its hash is stored. A sender that can't set headers may use ?secret=… instead.");
}

async function list({ admin }: Connection, options: JsonOption): Promise<void> {
  const webhooks = await admin.webhooks();
  const rows = webhooks.map(({ id, session, name, chat = "", createdAt }) => [
    id,
    shortId(session),
    minuteOf(createdAt),
    chat,
    name,
  ]);
  printResult(options, { webhooks }, table(["ID", "SESSION", "CREATED", "CHAT", "NAME"], rows));
  if (webhooks.length === 0) note("No webhooks.");
}

async function remove({ admin }: Connection, id: string, options: JsonOption): Promise<void> {
  await admin.removeWebhook(id);
  printResult(options, { removed: id }, `Removed the webhook ${id}.`);
}

export function define(command: Command): void {
  onSession(command.command("create"))
    .description("Make an address on the gateway that wakes a session, and print its secret once")
    .option("--name <name>", "the sender that the agent sees")
    .option("--chat <chat>", "the chat that gets the replies, as its /status names it")
    .addOption(new Option("--signature <scheme>", "take only signed deliveries").choices(Signature.options))
    .option("--secret-from <variable>", "with --signature, the variable that holds the sender's own secret", filled)
    .action(connected(create));
  withJson(command.command("list")).description("List the webhooks, without their secrets").action(connected(list));
  withJson(command.command("remove"))
    .description("Remove a webhook")
    .argument("<id>", "the webhook's id", filled)
    .action(connected(remove));
}
