import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ClusterNode } from "../../bench/servers/node.js";
import type { StreamItem } from "../../src/api/views.js";
import type { Entry } from "../../src/session/format/events.js";
import { Database } from "../../src/store/postgres/database.js";
import { migrate } from "../../src/store/postgres/schema.js";
import { SMALL } from "../hosted/support.js";
import { type FakeProvider, type Script, startFakeProvider } from "../support/fake-provider.js";
import { envFor, type Platform } from "../support/platforms/index.js";
import { Telegram } from "../support/platforms/telegram.js";
import { type Postgres, query, startPostgres } from "../support/postgres.js";
import { type S3, startS3 } from "../support/s3.js";

/** `$ command` calls the shell and `tool {json}` any tool, and the reply is then the result. The rest is echoed. */
export const obedient: Script = ({ lastUser, results }) => {
  if (results.length > 0) return `result: ${results.join("\n")}`;
  if (lastUser.startsWith("$ ")) return { calls: [{ name: "shell", args: { command: lastUser.slice(2) } }] };
  const [, name, args] = /^(\w+) (\{.*\})$/s.exec(lastUser) ?? [];
  return name ? { calls: [{ name, args: JSON.parse(args) }] } : `echo: ${lastUser}`;
};

export function linesOf(file: string): string[] {
  return existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
}

export function isRunning(pid: number | string): boolean {
  try {
    return !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export class Rig {
  postgres!: Postgres;
  s3!: S3;
  provider!: FakeProvider;
  telegram!: Platform;
  env!: { PERDURE_DATABASE_URL: string; PERDURE_BLOB_URL: string } & Record<string, string>;
  /** A database with its tables and nothing in them, to copy. */
  template!: string;
  nodes: ClusterNode[] = [];
  script: Script = obedient;

  async start(): Promise<void> {
    const s3 = startS3();
    this.postgres = await startPostgres();
    this.provider = await startFakeProvider((request) => this.script(request));
    this.telegram = await new Telegram().start();
    this.template = await this.postgres.createDatabase();
    const template = new Database(this.template, 1000);
    await migrate(template).finally(() => template.close());
    this.s3 = await s3;
    const storage = { PERDURE_DATABASE_URL: await this.postgres.createDatabase(), PERDURE_BLOB_URL: this.s3.newUrl() };
    this.env = { ...storage, ...this.s3.env, ...this.provider.env, PERDURE_APPROVE: "auto", PERDURE_LEASE: "2s" };
    this.env.PERDURE_HOSTED_AGENTS = JSON.stringify({ small: SMALL });
    this.nodes = [1, 2, 3].map(() => new ClusterNode({ ...this.env, ...envFor(this.telegram) }));
    // Together, on an empty database.
    await Promise.all(this.nodes.map((node) => node.start()));
  }

  async remove(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.remove()));
    await Promise.all([this.postgres?.remove(), this.s3?.remove(), this.provider?.close(), this.telegram?.close()]);
    expect(this.provider.violations).toEqual([]);
  }

  sql<Row = Record<string, unknown>>(text: string, ...values: unknown[]): Promise<Row[]> {
    return query<Row>(this.env.PERDURE_DATABASE_URL, text, values);
  }

  nameOf(node: ClusterNode): string {
    return readFileSync(join(node.home, "node"), "utf8").trim();
  }

  async holderOf(session: string): Promise<unknown> {
    const statement =
      "SELECT serving_on FROM perdure.sessions s JOIN perdure.holders h ON h.id = s.holder WHERE s.id = $1";
    const [row] = await this.sql(statement, session);
    return row?.serving_on;
  }

  /** A new session that is awake on `node`. */
  async awakeOn(node: ClusterNode, command = "true"): Promise<string> {
    const { id } = await node.client.create();
    expect(await node.client.exec(id, { command })).toMatchObject({ exitCode: 0 });
    return id;
  }
}

export async function ask({ client }: ClusterNode, session: string, text: string): Promise<string> {
  const result = await client.wait(session, { input: (await client.send(session, { text })).seq });
  expect(result.error).toBeNull();
  return result.text;
}

export async function entriesOf({ client }: ClusterNode, session: string): Promise<Entry[]> {
  const items: StreamItem[] = [];
  for await (const item of client.follow(session)) {
    if (item.type === "caught_up") break;
    items.push(item);
  }
  return items as Entry[];
}
