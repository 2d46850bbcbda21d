// Loaded into the gateway. It answers each message with the longest event-loop stall since the last one.

import { monitorEventLoopDelay } from "node:perf_hooks";

export interface Probed {
  stallMs: number;
  rssMib: number;
  peakMib: number;
  heapMib: number;
}

const delays = monitorEventLoopDelay({ resolution: 5 });
delays.enable();
process.on("message", () => {
  const { rss, heapUsed } = process.memoryUsage();
  const memory = { rssMib: rss / 2 ** 20, peakMib: process.resourceUsage().maxRSS / 1024, heapMib: heapUsed / 2 ** 20 };
  process.send?.({ stallMs: delays.max / 1e6, ...memory } satisfies Probed);
  delays.reset();
});
