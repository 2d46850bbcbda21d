import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { messageOf } from "../../src/base/errors.js";
import { defaultSettings } from "../../src/config/defaults.js";
import { directoryBlobs } from "../../src/store/directory-blobs.js";
import { openSqliteStore } from "../../src/store/sqlite/index.js";
import { BUILTIN_TOOLS } from "../../src/tools/builtin.js";
import { createWorkspaces } from "../../src/workspace/workspaces.js";
import { tempDir } from "./temp.js";

export function writeTree(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

/** Calls tools on a real store and workspace, with no runtime. `files` and `directory` are relative to the project. */
export async function toolBench({ files = {}, directory = "", room = 20_000, ...given } = {}) {
  const project = writeTree(tempDir(), files);
  const root = join(project, directory);
  const home = tempDir();
  const defaults = defaultSettings(home, {});
  const settings = {
    ...defaults,
    sandbox: "none",
    ...given.settings,
    env: { PATH: process.env.PATH, ...given.settings?.env },
    limits: { ...defaults.limits, ...given.settings?.limits },
  };
  const header = {
    id: `session-${randomUUID()}`,
    owner: "admin",
    tools: BUILTIN_TOOLS.map(({ name }) => name),
    workspace: { kind: "directory", path: root },
    project: { id: "project", root: project },
    schedules: [],
    ...given.header,
  };
  const store = await openSqliteStore(home);
  onTestFinished(() => store.close());
  const blobs = directoryBlobs(join(home, "blobs"));
  const workspace = await createWorkspaces({ settings, blobs, warn() {} }).open({
    session: header.id,
    ref: header.workspace,
    checkpoint: null,
    trusted: true,
    protectedPaths: [],
    onTaskEnd() {},
  });
  onTestFinished(() => workspace.close());
  const context = {
    header,
    settings,
    serve: true,
    blobs,
    room,
    records: store.records,
    signal: new AbortController().signal,
    idempotencyKey: "key",
    now: Date.UTC(2030, 0, 1),
    seen: [],
    mask: (text) => text,
    workspace: async () => workspace,
  };
  const call = (name, args) => {
    const tool = BUILTIN_TOOLS.find((other) => other.name === name);
    return tool.run(tool.input.parse(args), context).catch((error) => ({ isError: true, output: messageOf(error) }));
  };
  return { root, home, context, call };
}
