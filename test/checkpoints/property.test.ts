import fc from "fast-check";
import { expect, test } from "vitest";
import { CHAOS } from "../support/sizes.js";
import { filesOf } from "../support/snapshots.js";
import { project, SAMPLED_SANDBOXES } from "./support.js";

const path = fc.constantFrom("a", "b c", "d", "d/e", "d/e/é", "run.sh").map((name) => `"$ROOT/${name}"`);
const name = fc.constantFrom("ONE", "TWO", "PAGER");
const text = fc.string({ unit: fc.constantFrom(..."ab '\"$\\\n\r\té*;="), maxLength: 6 });
const quoted = text.map((value) => `'${value.replaceAll("'", "'\\''")}'`);
const clear = (at: string) => `mkdir -p "$(dirname ${at})"; rm -rf ${at}`;

const change = fc.oneof(
  fc.tuple(path, quoted).map(([at, value]) => `${clear(at)}; printf %s ${value} > ${at}`),
  fc.tuple(path, path).map(([from, to]) => `mv ${from} ${to}`),
  path.map((at) => `rm -rf ${at}`),
  path.map((at) => `chmod +x ${at}`),
  path.map((at) => `${clear(at)}; ln -s nowhere ${at}`),
  path.map((at) => `mkdir -p ${at}; cd ${at}`),
  fc.tuple(name, quoted).map(([variable, value]) => `export ${variable}=${value}`),
  name.map((variable) => `unset ${variable}`),
  quoted.map((value) => `greet() { echo ${value}; }`),
  quoted.map((value) => `alias hi=${value}`),
  fc.constantFrom("umask 027", "umask 002", "unset -f greet", "unalias -a"),
);

const step = fc.record({
  changes: fc.array(change, { minLength: 1, maxLength: 5 }),
  next: fc.constantFrom("rewind", "fork", "stay"),
  restart: fc.boolean(),
  pick: fc.nat(),
});

/** Prints the whole shell state, with the directory relative to the workspace. */
const PRINT = `echo ".\${PWD#"$ROOT"}"; declare -p ONE TWO PAGER 2>/dev/null; declare -f greet; alias; umask`;

interface Moment {
  /** The first entry that has this state. */
  from: number;
  files: Record<string, string>;
  shell: string;
}

test.each(SAMPLED_SANDBOXES)(
  "with sandbox %s, a fork or rewind to any entry has that moment's tree and shell, and a fork never changes its parent",
  async (sandbox) => {
    const property = fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 6 }), async (steps) => {
      const { runtime, ...first } = await project(sandbox, { a: "first\r\n", "d/e": "" });
      let { id, cwd } = first;
      const moments: Moment[] = [];
      const parents: [string, Record<string, string>][] = [];
      const print = async () => (await runtime.sessions.exec(id, { command: PRINT, quiet: true })).output;
      const perform = async (command: string) => {
        const { head } = await runtime.sessions.get(id);
        await runtime.shell(id, command);
        const [result] = await runtime.host.entries(id, { after: head, types: ["call_finished"] });
        moments.push({ from: result!.seq, files: filesOf(cwd), shell: await print() });
      };

      await perform("export ROOT=$PWD");
      for (const { changes, next, restart, pick } of steps) {
        // A directory that was moved or removed from under the shell is another case.
        await perform(`${changes.join("\n")}\ncd "$PWD" || cd "$ROOT"`);
        if (restart) await runtime.restart();
        if (next === "stay") continue;
        const { head } = await runtime.sessions.get(id);
        const at = moments[0]!.from + (pick % (head - moments[0]!.from + 1));
        const moment = moments.findLast(({ from }) => from <= at)!;
        if (next === "rewind") {
          await runtime.sessions.rewind(id, { to: at });
          const [entry] = await runtime.host.entries(id, { after: head, types: ["rewound"] });
          moments.push({ ...moment, from: entry!.seq });
        } else {
          parents.push([cwd, filesOf(cwd)]);
          ({ id, workspace: cwd } = await runtime.sessions.fork(id, { at }));
          moments.splice(moments.indexOf(moment) + 1);
        }
        expect({ shell: await print(), files: filesOf(cwd) }).toEqual({ shell: moment.shell, files: moment.files });
      }
      for (const [directory, files] of parents) expect(filesOf(directory)).toEqual(files);
    });
    await fc.assert(property, { numRuns: CHAOS ? 10 : 2, endOnFailure: true });
  },
);
