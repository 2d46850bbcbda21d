import type { Usage } from "../session/format/content.js";

/** What `/cost` says. */
export function describeUsage({ input, output, cacheRead, cost }: Usage): string {
  const number = (count: number): string => count.toLocaleString("en");
  const cached = cacheRead > 0 ? `, ${Math.round((100 * cacheRead) / input)}% of them from the cache,` : "";
  const tokens = `${number(input)} tokens in${cached} and ${number(output)} out`;
  if (cost > 0) return `This session has cost $${cost.toFixed(cost < 0.1 ? 4 : 2)}: ${tokens}.`;
  return input > 0
    ? `This session has used ${tokens}. Its model is free, or has no known price.`
    : "This session has cost nothing yet.";
}
