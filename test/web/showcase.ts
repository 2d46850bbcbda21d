import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { newState, trackOf } from "../../src/project/state.js";
import { testGateway } from "../support/gateway.js";
import type { ScriptReply } from "../support/scripted-model.js";
import { tempDir } from "../support/temp.js";
import { named, turn } from "./browser.js";

const ROUNDED = "  const tax = lines.map((line) => Math.round(line * rate));\n  return sum(lines) + sum(tax);";
const ONCE = "  const net = sum(lines);\n  return net + Math.round(net * rate);";
const SOURCE = `import { sum } from "./money.js";\n\n/** Amounts are in cents. */\nexport function total(lines, rate) {\n${ROUNDED}\n}\n`;
const CHECK = `import assert from "node:assert";\nimport { total } from "./src/total.js";\n\nassert.equal(total([5, 5, 5], 0.1), 17);\nconsole.log("ok");\n`;
const TASK = "Invoices with many lines are off by a cent. Find out why, and fix it.";

const todos = (...statuses: string[]) => ({
  name: "todo",
  args: {
    todos: ["Find the cause", "Fix it and add a check", "Commit the fix"].map((text, at) => ({
      text,
      status: statuses[at],
    })),
  },
});

const REPLIES: Record<string, ScriptReply[]> = {
  [TASK]: [
    {
      reasoning: "An error that grows with the number of lines points to rounding inside a loop.",
      calls: [
        { name: "read", args: { path: "src/total.js" } },
        { name: "edit", args: { path: "src/total.js", oldText: ROUNDED, newText: ONCE } },
        { name: "write", args: { path: "check.js", content: CHECK } },
        { name: "shell", args: { command: "export TZ=UTC && node check.js" } },
        todos("done", "done", "in_progress"),
      ],
    },
    {
      text: "Tax was rounded **on every line**, so the errors added up. `total` now rounds once, and the check passes.",
    },
  ],
  "Commit it.": [{ calls: [{ name: "shell", args: { command: 'git commit -am "Round tax once per invoice"' } }] }],
  "Round down instead.": [
    { calls: [{ name: "edit", args: { path: "src/total.js", oldText: "Math.round", newText: "Math.floor" } }] },
    {
      text: `## Rounding down\n\nThe customer never pays a part of a cent:\n\n\`\`\`js\n// Once for the whole invoice\nconst tax = Math.floor(net * 0.1);\n\`\`\`\n\n| Lines | Before | After |\n|---|---|---|\n| 3 × 5¢ | 18¢ | 16¢ |\n\n- [x] Change [the total](src/total.js)\n- [ ] Update the check`,
    },
  ],
  "Plan the release.": [
    { calls: [{ name: "ask", args: { question: "Which version is next?", options: ["1.4.1", "1.5.0"] } }] },
  ],
};

/** A project half-way through, in the file that release 0.1.0 kept. */
function seedProject(home: string, directory: string, session: string) {
  const descriptions = [
    "An invoice adds up its lines",
    "Tax is rounded once",
    "The PDF looks right",
    "A refund makes a credit note",
    "Reminders go out after 30 days",
  ];
  const list = descriptions.map((description, at) => ({
    id: `f${at + 1}`,
    category: "billing",
    description,
    passes: at < 3,
  }));
  const burnUp = [0, 1, 2, 3].map((passing) => ({
    at: new Date(Date.UTC(2026, 0, 5, 9 + passing ** 2)).toISOString(),
    passing,
    total: passing < 2 ? 4 : 5,
    cost: passing * 1.4,
  }));
  const ledger = { ...newState(directory), list: btoa(JSON.stringify(list)), burnUp, cost: 4.2, sessions: 6 };
  const built = (digit: string) => ({
    proof: "verified",
    session,
    attempts: 1,
    cost: 0.9,
    commits: [`${digit}f3c9ab`.padEnd(40, "0")],
  });
  Object.assign(trackOf(ledger, "f1"), built("1"));
  Object.assign(trackOf(ledger, "f2"), built("2"), { passedBeforeWork: true });
  Object.assign(trackOf(ledger, "f3"), built("3"), { proof: "reviewed" });
  Object.assign(trackOf(ledger, "f4"), {
    blocked: true,
    session,
    attempts: 3,
    cost: 1.5,
    note: "The check exited with 1.",
  });
  const stored = { ...ledger, tracks: [...ledger.tracks], commitsUrl: "https://git.example/invoices/commit/" };
  mkdirSync(`${home}/harness/invoices`, { recursive: true });
  writeFileSync(`${home}/harness/invoices/ledger.json`, JSON.stringify(stored));
}

/** A gateway with something of everything that the page can show. */
export async function showcase() {
  const gateway = await testGateway({
    script: ({ lastUser, results }) => REPLIES[lastUser]?.[Math.min(results.length, 1)] ?? "Done.",
  });
  const { client } = gateway;
  const cwd = `${tempDir()}/invoices`;
  mkdirSync(`${cwd}/src`, { recursive: true });
  writeFileSync(`${cwd}/package.json`, '{ "type": "module" }\n');
  writeFileSync(`${cwd}/src/money.js`, "export const sum = (cents) => cents.reduce((a, b) => a + b, 0);\n");
  writeFileSync(`${cwd}/src/total.js`, SOURCE);
  execFileSync("git", ["init", "-q", cwd]);

  const digest = await named(gateway, "Morning digest");
  await client.schedule(digest, { prompt: "Summarise yesterday's failed builds.", cron: "0 9 * * 1-5" });
  const question = await named(gateway, "Plan the release", cwd);
  await turn(gateway, question, "Plan the release.");
  const main = await named(gateway, "Fix the rounding error", cwd);
  await turn(gateway, main, TASK);
  const fork = (await client.fork(main, { name: "Round down instead" })).id;
  await turn(gateway, fork, "Round down instead.");
  await client.update(main, { approve: "ask" });
  await turn(gateway, main, "Commit it.");
  seedProject(gateway.settings.home, cwd, main);
  return { gateway, main, fork, question };
}
