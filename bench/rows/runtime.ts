import { statSync } from "node:fs";
import { join } from "node:path";
import type { Contender, Contents, Lab } from "../lab.js";
import { count, line, type Row, type Values } from "../line.js";
import { alternate, bytesIn } from "../measure.js";
import { TURN_BYTES } from "../workload.js";

const everyone = ({ versions, peers }: Lab): Contender[] => [...versions, ...peers, "floor"];

export const turn: Row = async (lab) => {
  const { rounds, turns, history } = lab.sizes;
  const of = await alternate(rounds, everyone(lab), (who) => lab.measure(who, "turns", turns, ["history", history]));
  return [
    line(`Turn at ${count(history)} turns of history`, "ms", of("ms"), { of: "the best peer", limit: 0.45 }),
    line("… with its share of search indexing", "ms", { perdure: of("settledMs").perdure }),
    line("… mean text in a request", "KB", { ...of("contextKb"), floor: undefined }),
  ];
};

export const hooks: Row = async (lab) => {
  const { quickRounds, turns } = lab.sizes;
  const of = await alternate(quickRounds, ["perdure"], (who) => lab.measure(who, "hooks", turns));
  return [line("Turn of an agent with hooks that do nothing, against none", "×", of("times"), { limit: 1.05 })];
};

export const tracing: Row = async (lab) => {
  const { rounds, turns } = lab.sizes;
  const of = await alternate(rounds, ["perdure"], (who) => lab.measure(who, "tracing", turns));
  return [line("Turn with tracing that is off, against none", "×", of("times"), { limit: 1.05 })];
};

export const wake: Row = async (lab) => {
  const { rounds, wakeHistory } = lab.sizes;
  const of = await alternate(rounds, everyone(lab), (who) => lab.measure(who, "wake", 1, ["history", wakeHistory]));
  return [line(`Cold wake at ${count(wakeHistory)} turns`, "ms", of("ms"), { of: "the best peer", limit: 0.6 })];
};

/** How many times more `large` costs than `small`, with the two alternating. */
async function growth<Figure extends string>(
  rounds: number,
  sides: Record<"small" | "large", Contents | undefined>,
  measure: (contents: Contents | undefined) => Promise<Record<Figure, number>>,
): Promise<(figure: Figure) => { large: number; times: number }> {
  const of = await alternate(rounds, ["small", "large"], (side) => measure(sides[side]));
  return (figure) => ({ large: of(figure).large, times: of(figure).large / of(figure).small });
}

export const flat: Row = async (lab) => {
  const { rounds, quickRounds, turns, shortHistory, longHistory } = lab.sizes;
  const sides = { small: ["history", shortHistory], large: ["history", longHistory] } as const;
  const ofTurn = await growth(rounds, sides, (on) => lab.measure("perdure", "turns", turns, on));
  const ofWake = await growth(quickRounds, sides, (on) => lab.measure("perdure", "wake", 1, on));
  const span = `${count(longHistory)} turns against ${count(shortHistory)}`;
  return [
    line(`Turn, ${span}`, "×", { perdure: ofTurn("ms").times }, { limit: 1.5 }),
    line(`Wake, ${span}`, "×", { perdure: ofWake("ms").times }, { limit: 1.5 }),
  ];
};

export const disk: Row = async (lab) => {
  const { history } = lab.sizes;
  const of = await alternate(1, everyone(lab), async (who) => {
    // Never from the cache for Perdure, where any change can move this figure.
    const directory = who === "perdure" ? lab.directory() : await lab.prepared(who, ["history", history]);
    if (who === "perdure") await lab.work(who, "history", history, directory);
    const reserve = statSync(join(directory, "reserve"), { throwIfNoEntry: false })?.size ?? 0;
    const [bytes, raw] = [bytesIn(directory), history * TURN_BYTES];
    return { times: bytes / raw, ofData: (bytes - reserve) / raw };
  });
  return [
    line(`Disk ÷ raw text at ${count(history)} turns`, "×", of("times"), { limit: 1.4 }),
    line("… without the home's reserve", "×", { perdure: of("ofData").perdure }),
  ];
};

export const fork: Row = async (lab) => {
  const { fewRounds, forks, history } = lab.sizes;
  const of = await alternate(fewRounds, everyone(lab), (who) => lab.measure(who, "fork", forks, ["history", history]));
  const target = { of: "the best peer", limit: 1 } as const;
  return [
    line(`Fork at ${count(history)} turns`, "ms", of("ms"), target),
    line("… bytes added", "KB", { ...of("kb"), floor: undefined }, target),
  ];
};

export const concurrent: Row = async (lab) => {
  const { rounds, atOnce } = lab.sizes;
  const of = await alternate(rounds, everyone(lab), (who) => lab.measure(who, "concurrent", atOnce));
  const target = { of: "the best peer", limit: 1.5, atLeast: true } as const;
  return [line(`${atOnce} sessions at once`, "turns/s", of("perSecond"), target)];
};

export const sleepers: Row = async (lab) => {
  const { rounds, turns, someSleepers, sleepers } = lab.sizes;
  const beside = (who: Contender, many: number, times: number): ReturnType<typeof growth<"ms" | "rssMib">> =>
    growth(times, { small: undefined, large: ["sleepers", many] }, (on) =>
      lab.measure(who, "turnsWithTimers", turns, on),
    );
  const of = await beside("perdure", sleepers, rounds);
  const lines = [
    line(
      `Turn beside ${count(sleepers)} sleeping sessions, against none`,
      "×",
      { perdure: of("ms").times },
      { limit: 1.2 },
    ),
    line("… memory", "×", { perdure: of("rssMib").times }, { limit: 1.2 }),
  ];
  if (!lab.peers.includes("pi-durable")) return lines;
  const values: Values = {};
  for (const who of ["perdure", "pi-durable"] as const) {
    values[who] = (await beside(who, someSleepers, lab.sizes.fewRounds))("ms").times;
  }
  return [...lines, line(`… time beside ${count(someSleepers)}`, "×", values)];
};

export const waiters: Row = async (lab) => {
  const { rounds, turns, sleepers } = lab.sizes;
  const sides = { small: ["sleepers", sleepers], large: ["waiters", sleepers] } as const;
  const of = await growth(rounds, sides, (on) => lab.measure("perdure", "turnsWithTimers", turns, on));
  const measure = `Turn beside ${count(sleepers)} waiting tools, against sleeping sessions`;
  return [
    line(measure, "×", { perdure: of("ms").times }, { limit: 1.2 }),
    line("… memory", "×", { perdure: of("rssMib").times }, { limit: 1.2 }),
  ];
};

export const page: Row = async (lab) => {
  const { quickRounds, pages, fewSessions, sessions } = lab.sizes;
  const sides = { small: ["sessions", fewSessions], large: ["sessions", sessions] } as const;
  const [ms, times]: [Values, Values] = [{}, {}];
  // LangGraph's checkpointer cannot list threads.
  for (const who of ["perdure", ...lab.peers.filter((peer) => peer !== "langgraph")] as const) {
    const of = await growth(who === "perdure" ? quickRounds : lab.sizes.fewRounds, sides, (on) =>
      lab.measure(who, "list", pages, on),
    );
    ms[who] = of("ms").large;
    times[who] = of("ms").times;
  }
  return [
    line(`First page of ${count(sessions)} sessions`, "ms", ms),
    line(`… against ${count(fewSessions)} sessions`, "×", times, { limit: 1.5 }),
  ];
};
