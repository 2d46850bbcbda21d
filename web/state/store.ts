import { useSyncExternalStore } from "react";

/** A value that outlives components, and that they can watch. */
export class Store<T> {
  readonly #listeners = new Set<() => void>();

  constructor(private value: T) {}

  readonly get = (): T => this.value;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  set(value: T): void {
    this.value = value;
    for (const listener of this.#listeners) listener();
  }

  patch(changes: Partial<T>): void {
    this.set({ ...this.value, ...changes });
  }
}

export function useStore<T>(store: Store<T>): T {
  return useSyncExternalStore(store.subscribe, store.get);
}
