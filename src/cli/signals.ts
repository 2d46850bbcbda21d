/** Under npm one Ctrl-C arrives twice: once from the terminal, and once forwarded by npm. */
const ECHO_MS = 500;

/** Calls `stop` at the first of these signals. A later one ends the process at once. Returns what stops listening. */
export function onStopSignal(signals: readonly NodeJS.Signals[], stop: (signal: NodeJS.Signals) => void): () => void {
  const forget = (): void => {
    for (const signal of signals) process.off(signal, listener);
  };
  let stopping = false;
  const listener = (signal: NodeJS.Signals): void => {
    if (stopping) return;
    stopping = true;
    setTimeout(forget, ECHO_MS).unref();
    stop(signal);
  };
  for (const signal of signals) process.on(signal, listener);
  return () => {
    if (!stopping) forget();
  };
}
