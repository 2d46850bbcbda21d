import type { SdkModel } from "../api/sdk-model.js";
import { PerdureError } from "../base/errors.js";
import type { Settings } from "../config/settings.js";
import { endpointOf, suggestedIds } from "./families.js";
import { loadBuiltIn, loadCustom } from "./load.js";
import type { Model, Models } from "./model.js";

const CUSTOM = "custom/";
const OFFLINE = "offline";

/** The id that sessions record for a model object. Any process that is given a like object can continue them. */
export function idOfCustom(model: SdkModel): string {
  if (["v3", "v4"].includes(model?.specificationVersion) && typeof model.doStream === "function")
    return `${CUSTOM}${model.provider}/${model.modelId}`;
  throw new PerdureError(
    "invalid",
    'A model object must be an AI SDK language model with specificationVersion "v3" or "v4", as the providers of AI SDK 6 and 7 make.',
  );
}

export function isCustom(id: string): boolean {
  return id.startsWith(CUSTOM);
}

function byId(custom: readonly SdkModel[]): Map<string, SdkModel> {
  const objects = new Map<string, SdkModel>();
  for (const model of custom) {
    const id = idOfCustom(model);
    if ((objects.get(id) ?? model) !== model) {
      throw new PerdureError(
        "invalid",
        `Two model objects are both named ${id}. Pass one object, or change a modelId.`,
      );
    }
    objects.set(id, model);
  }
  return objects;
}

/** `ofAgents` are model objects by id, which are neither the default nor offered. */
export function createModels(
  settings: Settings,
  custom: readonly SdkModel[] = [],
  ofAgents?: ReadonlyMap<string, SdkModel>,
): Models {
  const objects = byId(custom);
  const defaultId = [...objects.keys()][0] ?? settings.model ?? suggestedIds(settings)[0];
  const loaded = new Map<string, Promise<Model>>();

  function locate(id: string): { load(settings: Settings): Promise<Model> } | { problem: string } {
    const object = objects.get(id) ?? ofAgents?.get(id);
    if (object) return { load: async (using) => loadCustom(id, object, using) };
    if (id === OFFLINE)
      return { load: async () => (await import("./offline.js")).offlineModel(settings.contextWindow) };
    if (isCustom(id)) {
      return { problem: `The model ${id} is an object in another program. Continue there, or choose another model.` };
    }
    const endpoint = endpointOf(id, settings);
    if ("problem" in endpoint) return endpoint;
    return { load: async (using) => loadBuiltIn(id, endpoint, using) };
  }

  function problem(id: string): string | undefined {
    if (loaded.has(id)) return undefined;
    const found = locate(id);
    return "problem" in found ? found.problem : undefined;
  }

  function get(id: string, reasoning = settings.reasoning): Promise<Model> {
    const key = reasoning === settings.reasoning ? id : `${id}\0${reasoning}`;
    const known = loaded.get(key);
    if (known) return known;
    const found = locate(id);
    if ("problem" in found) return Promise.reject(new PerdureError("invalid", found.problem));
    const model = found.load({ ...settings, reasoning });
    loaded.set(key, model);
    model.catch(() => loaded.delete(key));
    return model;
  }

  function list(): string[] {
    const ids = [
      defaultId,
      ...objects.keys(),
      settings.model,
      settings.summaryModel,
      settings.fallbackModel,
      ...suggestedIds(settings),
      OFFLINE,
    ];
    return [...new Set(ids)].filter((id) => id !== undefined);
  }

  return { defaultId, problem, get, list };
}
