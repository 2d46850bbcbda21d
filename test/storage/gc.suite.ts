import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../src/base/wait.js";
import { defaultSettings } from "../../src/config/defaults.js";
import type { Settings } from "../../src/config/settings.js";
import { openEngine } from "../../src/runtime/open-engine.js";
import { sessionsOf } from "../../src/runtime/sessions.js";
import { openStorage } from "../../src/runtime/storage.js";
import { blobIdOf } from "../../src/store/blob-id.js";
import { tempDir } from "../support/temp.js";

export const BYTES = Buffer.from("\0an attachment");
export const BLOB = blobIdOf(BYTES);
const MESSAGE = { text: "Look", attachments: [{ mediaType: "application/pdf", data: BYTES.toString("base64") }] };

export function settingsWith({ env, ...more }: Partial<Settings> = {}): Settings {
  const base = defaultSettings(join(tempDir(), "home"), { PATH: process.env.PATH, HOME: tempDir(), ...env });
  return { ...base, sandbox: "none", ...more };
}

/** To the store, each of these is a process of its own. */
export async function open(settings: Settings) {
  const warnings: string[] = [];
  const options = { settings, serve: false, offlineFallback: true, warn: (text: string) => warnings.push(text) };
  const storage = await openStorage(options);
  const { engine, close } = await openEngine(options, storage);
  onTestFinished(() => close({ drainMs: 0 }));
  return { ...storage, engine, close, warnings, sessions: sessionsOf(engine, "admin") };
}

/** Holds the first call that `when` accepts, for as long as the test likes. */
function pauseAt(object: object, method: string, when = (_: unknown[]) => true) {
  const [reached, resumed] = [deferred(), deferred()];
  const real = Reflect.get(object, method).bind(object);
  let first = true;
  Reflect.set(object, method, async (...args: unknown[]) => {
    if (first && when(args)) {
      first = false;
      reached.resolve();
      await resumed.promise;
    }
    return real(...args);
  });
  onTestFinished(() => resumed.resolve());
  return { reached: reached.promise, resume: resumed.resolve };
}

const naming = (type: string) => (args: unknown[]) => JSON.stringify(args).includes(`"type":"${type}"`);

export function gcCases(place: () => Promise<Partial<Settings>>, shared: boolean) {
  async function two() {
    const settings = settingsWith(await place());
    const [writer, collector] = [await open(settings), await open(settings)];
    return { settings, writer, collector, id: (await writer.sessions.create()).id };
  }

  test("a sender may pause for any time between storing a blob and its entry", async () => {
    const { writer, collector, id } = await two();
    const garbage = await writer.blobs.put(Buffer.from("garbage"));
    const pause = pauseAt(writer.store, "append", naming("input"));
    const sending = writer.sessions.send(id, MESSAGE);
    await pause.reached;
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 600_000, shouldAdvanceTime: true });
    await collector.sessions.gc().finally(() => vi.useRealTimers());
    await writer.sessions.gc();
    pause.resume();
    expect(Buffer.from((await collector.sessions.content(id, (await sending).seq)).bytes)).toEqual(BYTES);
    expect(await writer.blobs.has(garbage)).toBe(false);

    await writer.sessions.delete(id);
    await writer.engine.gcHold.release();
    await collector.sessions.gc();
    expect(await writer.blobs.has(BLOB)).toBe(false);
  });

  test("a blob that is named after gc read the logs is kept, even when its writer has gone", async () => {
    const { settings, writer, collector, id } = await two();
    const pause = pauseAt(collector.engine.marks, "unneeded");
    const collecting = collector.sessions.gc();
    await pause.reached;
    await writer.sessions.send(id, MESSAGE);
    await writer.close();
    await (await open(settings)).sessions.gc();
    pause.resume();
    await collecting;
    expect(await collector.blobs.has(BLOB)).toBe(true);
  });

  test("bytes that are stored again while gc removes them are there afterwards", async () => {
    const { writer, collector, id } = await two();
    await writer.blobs.put(BYTES);
    const pause = pauseAt(collector.blobs, "remove");
    const collecting = collector.sessions.gc();
    await pause.reached;
    const looks = vi.spyOn(writer.store, "describeProcess");
    const sending = writer.sessions.send(id, MESSAGE);
    await expect.poll(() => looks.mock.calls.length).toBeGreaterThan(1);
    pause.resume();
    await Promise.all([sending, collecting]);
    expect(await writer.blobs.has(BLOB)).toBe(true);
  });

  test("a step's snapshot and shell state are kept before their entry, though input has moved the log on", async () => {
    const { writer, collector, id } = await two();
    const pause = pauseAt(writer.store, "append", naming("exec_finished"));
    const running = writer.sessions.exec(id, { command: "echo one > file; export COLOUR=teal" });
    await pause.reached;
    await collector.sessions.update(id, { name: "renamed" });
    await collector.sessions.gc();
    pause.resume();
    const fork = await collector.sessions.fork(id, { at: (await running).seq });
    expect((await collector.sessions.exec(fork.id, { command: "echo $COLOUR $(cat file)" })).output).toBe("teal one\n");
  });

  test("a fork's snapshot of hand edits is kept before its entry", async () => {
    const { writer, collector } = await two();
    const cwd = tempDir();
    const { id } = await writer.sessions.create({ cwd });
    writeFileSync(join(cwd, "file"), "by hand");
    const pause = pauseAt(writer.store, "create");
    const forking = writer.sessions.fork(id);
    await pause.reached;
    await collector.sessions.gc();
    pause.resume();
    expect(await collector.sessions.file((await forking).id, "file")).toMatchObject({ text: "by hand" });
  });

  test("a sender that was taken for dead acknowledges nothing, and can send again", async () => {
    const { writer, collector, id } = await two();
    const pause = pauseAt(writer.store, "append", naming("input"));
    const sending = writer.sessions.send(id, MESSAGE);
    await pause.reached;
    const [lapsed, describeProcess] = [await writer.store.processId(), collector.store.describeProcess];
    collector.store.describeProcess = async (each) =>
      each === lapsed ? undefined : describeProcess.call(collector.store, each);
    expect(await collector.sessions.gc()).toMatchObject({ blobs: 1 });
    pause.resume();
    await expect(sending).rejects.toThrow("Nothing was written");
    await writer.engine.gcHold.release();
    const { seq } = await writer.sessions.send(id, MESSAGE);
    expect(Buffer.from((await writer.sessions.content(id, seq)).bytes)).toEqual(BYTES);
  });

  test.runIf(shared)("two stores with one prefix free nothing, until one's mark is deleted", async () => {
    const { settings, writer: ours, id } = await two();
    const theirs = await open(settingsWith({ ...(await place()), blobUrl: settings.blobUrl }));
    await ours.sessions.send(id, MESSAGE);
    const other = await theirs.engine.blobs.put(Buffer.from("theirs"));
    await expect(theirs.sessions.gc()).rejects.toThrow("also used by the store");
    await theirs.close();
    const refusal = await ours.sessions.gc().catch((error) => error);
    expect([await ours.blobs.has(BLOB), await ours.blobs.has(other)]).toEqual([true, true]);
    await ours.blobs.remove(/the blob (\w{64})/.exec(refusal.message)![1]!);
    await ours.sessions.gc();
    expect([await ours.blobs.has(BLOB), await ours.blobs.has(other)]).toEqual([true, false]);
  });
}
