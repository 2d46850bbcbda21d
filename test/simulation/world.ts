import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { ToolCall, ToolDefinition } from "../../src/api/tool-definition.js";
import { toolFrom } from "../../src/runtime/library/custom-tool.js";
import type { Delivery } from "../../src/session/format/state.js";
import { BUILTIN_TOOLS } from "../../src/tools/builtin.js";
import type { MortalHost } from "../support/mortal-host.js";
import { type ScriptReply, type ScriptRequest, scriptedModel } from "../support/scripted-model.js";
import { sizeFrom } from "../support/sizes.js";
import { hookedAgent } from "./hooks.js";

/** What the model does next. Each card is one reply. */
export const CARDS = [
  "unsafe",
  "safe",
  "reads",
  "mixed",
  "guarded",
  "question",
  "steps",
  "wait",
  "early",
  "task",
  "long",
  "busy",
  "steer",
  "cancel",
  "cancelCall",
  "interrupt",
  "finish",
] as const;
/** What the person does next. The model ends its run when it comes to one. */
export const OPERATIONS = ["rewind", "fork", "clear", "schedule"] as const;
/** These run real commands, and give the session a workspace. */
export const FILE_CARDS = ["shell", "exec"] as const;
/** These give the session an agent with hooks. */
export const HOOK_CARDS = ["hooked", "staff"] as const;

export type Operation = (typeof OPERATIONS)[number] | "exec";
export type Card = (typeof CARDS | typeof OPERATIONS | typeof FILE_CARDS | typeof HOOK_CARDS)[number];

export const isOperation = (card: Card): card is Operation => [...OPERATIONS, "exec"].includes(card);

export const linesOf = (file: string) => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);

export const FIRST_SEED = sizeFrom("FIRST_SEED", 1);
const WINDOW = 6000;
export const TIMEOUT_MS = 20_000;

const input = z.object({ id: z.string(), size: z.number().optional(), cancel: z.boolean().optional() });
/** Given, so that no new process derives it again. */
const parameters = z.toJSONSchema(input);

function tool(own: Pick<ToolDefinition, "name" | "afterCrash" | "run">) {
  return { description: own.name, input, parameters, ...own } as ToolDefinition;
}

/** Makes the work of a step that has an effect. */
type Act = (name: string) => (key: string) => string;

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
  /** Its run had been told to stop. */
  stopping: boolean;
}

/** What the world reaches for in the middle of a step. */
interface Actors {
  life(): MortalHost;
  say(...deliveries: Delivery[]): Promise<void>;
  cancel(): Promise<void>;
}

/** Everything outside the process, which a crash leaves standing: the model, and what the tools act on. */
export function createWorld(cards: readonly Card[], directory: string, actors: Actors) {
  const deck = [...cards];
  const effects: Effect[] = [];
  const faults: unknown[] = [];
  const ran = join(directory, "ran.txt");
  let made = 0;

  const call = (name: string, args: object = {}) => ({ name, args: { id: `e${++made}`, ...args } });

  /** It leaves a line in the workspace, and one outside that no rewind takes back. */
  function newCommand() {
    const id = `e${++made}`;
    return { id, command: `echo ${id} | tee -a '${ran}' >> effects.txt; export LAST=${id}` };
  }

  /** A cancel is acknowledged only when the run has ended, so a step can't wait for it. */
  function startCancel() {
    const life = actors.life();
    actors.cancel().catch((error) => life.dead || faults.push(error));
  }

  async function deal({ tools, messages }: ScriptRequest): Promise<string | ScriptReply> {
    const recalled = world.forgotten.filter((said) => messages.some(({ text }) => text.includes(said)));
    if (recalled.length > 0) faults.push(`The model was sent what a clear or a rewind removed: ${recalled}`);
    if (tools.length === 0) return "## Goal\nGo on.";
    const [card = "finish"] = deck;
    if (isOperation(card)) return "Done.";
    deck.shift();
    switch (card) {
      case "unsafe":
      case "safe":
      case "guarded":
      case "steps":
      case "wait":
      case "early":
        return { reasoning: "Next step.", calls: [call(card)] };
      case "reads":
        return { calls: [call("look"), call("look")] };
      case "mixed":
        return { text: "Three calls.", calls: [call("unsafe"), call("unsafe"), call("safe")] };
      case "hooked":
        return { calls: [call("secret"), call("refused"), call("look")] };
      case "staff":
        return { calls: [call("staffed")] };
      case "long":
        return { text: "Many words. ".repeat(500), calls: [call("look", { size: 9000 })] };
      case "shell":
        return { calls: [{ name: "shell", args: { command: newCommand().command } }] };
      case "question":
        return { calls: [{ name: "ask", args: { question: "Which?" } }] };
      case "task":
        return { calls: [{ name: "task", args: { prompt: "Help.", mode: "fork" } }] };
      case "busy":
        return { error: { status: 429, retryAfter: 0 } };
      case "steer":
        await actors.say("steer", "queue");
        return { calls: [call("safe")] };
      case "cancel":
        startCancel();
        return { text: "Half a", hang: true };
      case "cancelCall":
        return { calls: [call("unsafe", { cancel: true }), call("unsafe")] };
      case "interrupt":
        await actors.say("queue", "interrupt");
        return { text: "Half a", hang: true };
      case "finish":
        return "Done.";
    }
  }

  const model = scriptedModel(
    async (request) => {
      const life = actors.life();
      try {
        life.point();
        return await deal(request);
      } catch (error) {
        if (!life.dead) throw error;
        return { error: { status: 400 } };
      }
    },
    { window: WINDOW },
  );

  function effectTool(name: string, afterCrash: "rerun" | "report", more: object = {}) {
    return tool({
      name,
      afterCrash,
      ...more,
      async run(input, { session, idempotencyKey, signal }) {
        const { id, size = 0, cancel } = input as { id: string; size?: number; cancel?: boolean };
        const life = actors.life();
        const callId = idempotencyKey.split(":").slice(1).join(".");
        const { run } = (await life.store.get(session))!.header;
        const stored = run?.calls.some((open) => open.id === callId && open.phase === "started") ?? false;
        // A call that runs beside this one may have died meanwhile.
        life.point();
        effects.push({ tool: name, id, idempotencyKey, stored, stopping: run?.stopping ?? false });
        if (cancel) {
          startCancel();
          if (!signal.aborted) await once(signal, "abort");
          signal.throwIfAborted();
        }
        return `${name} did ${id} ${"x ".repeat(size / 2)}`;
      },
    });
  }

  /** What each step did, with the id of its call. */
  const steps: { id: string; name: string; key: string }[] = [];

  function durableTool(name: string, run: (id: string, call: ToolCall, act: Act) => Promise<unknown>) {
    return tool({
      name,
      afterCrash: "rerun",
      run(input, call) {
        const { id } = input as { id: string };
        const life = actors.life();
        return run(id, call, (name) => (key) => {
          life.point();
          steps.push({ id, name, key });
          return name;
        });
      },
    });
  }

  const durableTools = [
    durableTool("steps", async (_, { step, loop }, act) => [
      await step("once", act("once"), { afterCrash: "report" }).catch(({ code }) => code),
      await loop("loop", 1, async (round, inner) => {
        await inner.step("keyed", act(`keyed ${round}`));
        return round < 2 ? { next: round + 1 } : { done: round };
      }),
    ]),
    // The person emits the first event, and lets the second time out.
    durableTool("wait", async (id, { step, waitFor }, act) => [
      await step("keyed", act("keyed")),
      await waitFor(id),
      await waitFor("never", { timeoutMs: TIMEOUT_MS }),
    ]),
    durableTool("early", async (id, { step, waitFor }) => {
      await step("emit", () => actors.life().host.admin().emit(id, id));
      return waitFor(id);
    }),
  ];

  const usesFiles = FILE_CARDS.some((card) => cards.includes(card));
  const usesHooks = HOOK_CARDS.some((card) => cards.includes(card));
  const builtIn = usesFiles ? ["ask", "task", "shell"] : ["ask", "task"];
  const own = [
    effectTool("unsafe", "report"),
    effectTool("guarded", "report", { needsApproval: true }),
    effectTool("safe", "rerun"),
    effectTool("look", "rerun", { readOnly: true }),
    ...durableTools,
  ];
  const hooked = ["secret", "refused", "staffed"].map((name) => effectTool(name, "report"));
  const world = {
    deck,
    effects,
    steps,
    faults,
    model,
    tools: usesHooks ? [] : [...own.map(toolFrom), ...BUILTIN_TOOLS.filter(({ name }) => builtIn.includes(name))],
    agents: usesHooks ? [hookedAgent([...own, ...hooked, ...builtIn])] : [],
    /** The calls that the operator allowed. */
    allowed: new Set<unknown>(),
    usesFiles,
    newCommand,
    commandsRun: () => linesOf(ran),
    /** The messages that no request may hold any more. */
    forgotten: [] as string[],
    /** How far the clock was put forward. */
    skipped: 0,
    now: (): number => Date.now() + world.skipped,
    /** Sets the deck aside during `work`. */
    async withCards(others: Card[], work: () => Promise<void>) {
      const rest = deck.splice(0, deck.length, ...others);
      await work();
      deck.splice(0, deck.length, ...rest);
    },
  };
  return world;
}

export type World = ReturnType<typeof createWorld>;
