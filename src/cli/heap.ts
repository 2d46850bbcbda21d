import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** The young generation doubles, so this stops it at the 16 MB that earlier Nodes allow. */
const YOUNG_BYTES = 12 * 2 ** 20;

/** Node 24 lets it grow to 128 MB in all. Its limit can't be set once Node runs, but its growth can be switched off. */
function boundYoungGeneration(): void {
  let grows = true;
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
    // V8 shrinks it in quiet times, and it must then be able to grow back.
    const hasRoom = !young || young.space_used_size + young.space_available_size < YOUNG_BYTES;
    if (hasRoom !== grows) setFlagsFromString(`--semi-space-growth-factor=${hasRoom ? 2 : 1}`);
    grows = hasRoom;
  }).observe({ entryTypes: ["gc"] });
}

/**
 * Keeps a long-lived process near the memory that it uses. Call it once the process has started, since Node's cache of
 * its own compiled code fits only the flags that it was made with.
 */
export function boundHeap(): void {
  // On a machine with much memory, V8 lets the heap grow to four times what is in use before it collects again.
  setFlagsFromString("--heap-growing-percent=50");
  const isChosen = /semi.space/.test(`${process.execArgv} ${process.env.NODE_OPTIONS}`);
  if (process.versions.v8.startsWith("13.") && !isChosen) boundYoungGeneration();
}
