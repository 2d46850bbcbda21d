import { z } from "zod";
import { toolFrom } from "../../src/runtime/library/custom-tool.js";
import { BUILTIN_TOOLS } from "../../src/tools/builtin.js";
import type { MortalHost } from "../support/mortal-host.js";
import { type ScriptReply, type ScriptRequest, scriptedModel } from "../support/scripted-model.js";

/** What the model does next. Each card is one reply. */
export const CARDS = [
  "unsafe",
  "safe",
  "reads",
  "mixed",
  "guarded",
  "question",
  "task",
  "long",
  "busy",
  "steer",
  "finish",
] as const;
export type Card = (typeof CARDS)[number] | "shell";

const WINDOW = 6000;

/** Mulberry32. */
export function randomFrom(seed: number) {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export interface Effect {
  tool: string;
  id: string;
  idempotencyKey: string;
  /** The log held the call's start when the effect happened. */
  stored: boolean;
}

/** Everything outside the process, which a crash leaves standing: the model, and what the tools act on. */
export function createWorld(cards: readonly Card[], current: () => MortalHost, steer: () => Promise<void>) {
  const deck = [...cards];
  const effects: Effect[] = [];
  let made = 0;

  const call = (name: string, args: object = {}) => ({ name, args: { id: `e${++made}`, ...args } });
  const shell = (id: string) => ({ name: "shell", args: { command: `echo ${id} >> effects.txt; export LAST=${id}` } });

  async function deal({ tools }: ScriptRequest): Promise<string | ScriptReply> {
    if (tools.length === 0) return "## Goal\nGo on.";
    const card = deck.shift() ?? "finish";
    switch (card) {
      case "unsafe":
      case "safe":
      case "guarded":
        return { reasoning: "Next step.", calls: [call(card)] };
      case "reads":
        return { calls: [call("look"), call("look")] };
      case "mixed":
        return { text: "Three calls.", calls: [call("unsafe"), call("unsafe"), call("safe")] };
      case "long":
        return { text: "Many words. ".repeat(500), calls: [call("look", { size: 9000 })] };
      case "shell":
        return { calls: [shell(`e${++made}`)] };
      case "question":
        return { calls: [{ name: "ask", args: { question: "Which?" } }] };
      case "task":
        return { calls: [{ name: "task", args: { prompt: "Help.", mode: "fork" } }] };
      case "busy":
        return { error: { status: 429, retryAfter: 0 } };
      case "steer":
        await steer();
        return { calls: [call("safe")] };
      case "finish":
        return "Done.";
    }
  }

  const model = scriptedModel(
    async (request) => {
      const life = current();
      try {
        life.point("before the model's reply");
        return await deal(request);
      } catch (error) {
        if (!life.dead) throw error;
        return { error: { status: 400 } };
      }
    },
    { window: WINDOW },
  );

  function effectTool(name: string, afterCrash: "rerun" | "report", more: object = {}) {
    return toolFrom({
      name,
      description: name,
      input: z.object({ id: z.string(), size: z.number().optional() }),
      afterCrash,
      ...more,
      async run(input, { session, idempotencyKey }) {
        const { id, size = 0 } = input as { id: string; size?: number };
        const life = current();
        const callId = idempotencyKey.split(":").slice(1).join(".");
        const { run } = (await life.store.get(session))!.header;
        const stored = run?.calls.some((open) => open.id === callId && open.phase === "started") ?? false;
        life.point(`before the effect of ${name}`);
        effects.push({ tool: name, id, idempotencyKey, stored });
        life.point(`after the effect of ${name}`);
        return `did ${id} ${"x ".repeat(size / 2)}`;
      },
    });
  }

  const usesFiles = cards.includes("shell");
  const tools = [
    effectTool("unsafe", "report"),
    effectTool("guarded", "report", { needsApproval: true }),
    effectTool("safe", "rerun"),
    effectTool("look", "rerun", { readOnly: true }),
    ...BUILTIN_TOOLS.filter(({ name }) => name === "ask" || name === "task" || (usesFiles && name === "shell")),
  ];
  return { deck, effects, model, tools, usesFiles };
}

export type World = ReturnType<typeof createWorld>;
