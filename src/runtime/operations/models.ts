import type { ModelList } from "../../api/views.js";
import { CONNECT_ADVICE } from "../../model/advice.js";
import type { Engine } from "../engine/engine.js";

export function modelsOf({ models, agents }: Engine): ModelList {
  const defaultId = models.defaultId ?? agents.offered[0]?.model;
  const advice = defaultId === undefined || defaultId === "offline" ? CONNECT_ADVICE : models.problem(defaultId);
  return { default: defaultId ?? "offline", models: models.list(), advice: advice ?? null };
}
