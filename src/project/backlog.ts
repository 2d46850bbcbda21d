import type { Feature } from "./feature-list.js";
import type { Track } from "./state.js";

/** The feature list with each feature's recorded progress. */
export class Backlog {
  readonly #byId: Map<string, Feature>;

  constructor(
    readonly features: readonly Feature[],
    readonly tracks: ReadonlyMap<string, Track>,
  ) {
    this.#byId = new Map(features.map((feature) => [feature.id, feature]));
  }

  get(id: string | undefined): Feature | undefined {
    return id === undefined ? undefined : this.#byId.get(id);
  }

  passes(feature: Feature | undefined): boolean {
    return feature?.passes === true && !this.tracks.get(feature.id)?.regressed;
  }

  passing(): Feature[] {
    return this.features.filter((feature) => this.passes(feature));
  }

  regressed(): Feature[] {
    return this.features.filter(({ id, held }) => this.tracks.get(id)?.regressed && !held);
  }

  /** A feature's direct and indirect dependencies. They include the feature itself when there is a cycle. */
  dependenciesOf(feature: Feature): Feature[] {
    const ids = new Set(feature.dependsOn);
    for (const id of ids) for (const next of this.get(id)?.dependsOn ?? []) ids.add(next);
    return [...ids].flatMap((id) => this.get(id) ?? []);
  }

  /** What can be worked on now, best first. While there is a regression, that is only what repairs it. */
  ready(): Feature[] {
    const repairs = this.regressed().flatMap((feature) => [feature, ...this.dependenciesOf(feature)]);
    const isReady = (feature: Feature): boolean =>
      !this.passes(feature) &&
      !this.#ownObstacle(feature) &&
      feature.dependsOn.every((id) => this.passes(this.get(id)));
    const candidates = repairs.length > 0 ? [...new Set(repairs)] : this.features;
    return candidates.filter(isReady).sort((a, b) => a.rank - b.rank || a.index - b.index);
  }

  /** Why a feature that does not pass can't be worked on, now or after others. */
  obstacleTo(feature: Feature): string | undefined {
    const own = this.#ownObstacle(feature);
    if (own) return own;
    const open = this.dependenciesOf(feature).filter((other) => !this.passes(other));
    if (open.includes(feature)) return "Its dependencies lead back to itself.";
    const stuck = open.find((other) => this.#ownObstacle(other));
    return stuck && `It depends on ${stuck.id}, which is blocked.`;
  }

  #ownObstacle({ id, held, dependsOn }: Feature): string | undefined {
    if (held) return "The list marks it as blocked.";
    const track = this.tracks.get(id);
    if (track?.blocked) return track.note ?? "Its tries are used up.";
    const unknown = dependsOn.find((other) => !this.get(other));
    return unknown && `It depends on ${unknown}, which is not in the list.`;
  }
}

/** Carries the tracks over a person's edit. A feature with no id is known by its words, since its position may change. */
export function carried(
  tracks: ReadonlyMap<string, Track>,
  before: readonly Feature[],
  after: readonly Feature[],
): Map<string, Track> {
  const earlier = new Map<string, Feature[]>();
  for (const old of before) {
    const key = old.hasOwnId ? `id ${old.id}` : `text ${old.description}`;
    earlier.set(key, [...(earlier.get(key) ?? []), old]);
  }
  const kept = new Map<string, Track>();
  for (const feature of after) {
    const old =
      (feature.hasOwnId ? earlier.get(`id ${feature.id}`)?.shift() : undefined) ??
      earlier.get(`text ${feature.description}`)?.shift();
    const track = old && tracks.get(old.id);
    if (!track) continue;
    const isSame = old.passes === feature.passes && old.verify === feature.verify;
    const unproven = {
      proof: undefined,
      regressed: undefined,
      blocked: undefined,
      passedBeforeWork: undefined,
      flaky: undefined,
      checkedAt: 0,
    };
    kept.set(feature.id, isSame ? track : { ...track, ...unproven });
  }
  return kept;
}
