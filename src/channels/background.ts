/** Work that nobody awaits, but that must end before the store closes. */
export class Background {
  readonly #running = new Set<Promise<void>>();

  constructor(private readonly report: (error: unknown) => void) {}

  add(work: Promise<unknown>): Promise<void> {
    const watched = work.then(() => undefined, this.report).finally(() => this.#running.delete(watched));
    this.#running.add(watched);
    return watched;
  }

  async drain(): Promise<void> {
    while (this.#running.size > 0) await Promise.all(this.#running);
  }
}
