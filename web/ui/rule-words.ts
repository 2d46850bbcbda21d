import type { Rule } from "../../src/api/views.js";

export function ruleCovers({ tool, pattern }: Rule): string {
  return pattern === tool ? `every ${tool} call` : pattern;
}

export function ruleHolds({ project }: Rule): string {
  return project === null ? "in one session and its sub-agents" : `in all your sessions in ${project}`;
}
