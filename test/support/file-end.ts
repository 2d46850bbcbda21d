const cleanUps: (() => unknown)[] = [];

/** For a helper module. It is loaded once for many files, so an `afterAll` of its own would serve only the first. */
export function onFileFinished(cleanUp: () => unknown): void {
  cleanUps.push(cleanUp);
}

export async function endFile(): Promise<void> {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
}
