// Counters and histograms in Prometheus's text format. They count from the first turn, so they must cost no start-up time.

/** Callers choose some label values, such as a model's name. */
const MOST_SERIES = 500;
const BUCKETS = [0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 300];

type Kind = "counter" | "gauge" | "histogram";

interface Series {
  values: readonly string[];
  sum: number;
  count: number;
  /** Each observation is in the first bucket that it fits. */
  buckets: number[];
}

function escaped(value: string): string {
  return value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
}

function sample(name: string, labels: readonly string[], value: number): string {
  return `${name}${labels.length > 0 ? `{${labels.join(",")}}` : ""} ${value}\n`;
}

export class Metric {
  readonly #series = new Map<string, Series>();

  constructor(
    private readonly name: string,
    private readonly kind: Kind,
    private readonly help: string,
    private readonly labels: readonly string[] = [],
  ) {}

  /** Adds to a counter or a gauge, or observes a duration in seconds. `values` are those of its labels. */
  add(amount: number, ...values: string[]): this {
    const series = this.#find(values);
    series.sum += amount;
    series.count++;
    if (this.kind !== "histogram") return this;
    const at = BUCKETS.findIndex((bound) => amount <= bound);
    if (at >= 0) series.buckets[at] = (series.buckets[at] ?? 0) + 1;
    return this;
  }

  text(): string {
    const name = this.name;
    const samples = [...this.#series.values()].flatMap(({ values, sum, count, buckets }) => {
      const labels = this.labels.map((label, at) => `${label}="${escaped(values[at] ?? "")}"`);
      if (this.kind !== "histogram") return sample(name, labels, sum);
      const totals = BUCKETS.map((_, at) => buckets.slice(0, at + 1).reduce((total, more) => total + more, 0));
      return [
        ...[...totals, count].map((within, at) =>
          sample(`${name}_bucket`, [...labels, `le="${BUCKETS[at] ?? "+Inf"}"`], within),
        ),
        sample(`${name}_sum`, labels, sum),
        sample(`${name}_count`, labels, count),
      ];
    });
    return `# HELP ${name} ${this.help}\n# TYPE ${name} ${this.kind}\n${samples.join("")}`;
  }

  #find(given: readonly string[]): Series {
    const known = this.#series.get(given.join("\0"));
    if (known) return known;
    const values = this.#series.size < MOST_SERIES ? given : given.with(0, "other");
    const series = this.#series.get(values.join("\0")) ?? { values, sum: 0, count: 0, buckets: BUCKETS.map(() => 0) };
    this.#series.set(values.join("\0"), series);
    return series;
  }
}
