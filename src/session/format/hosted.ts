/** What a hosted agent's sessions record in place of a model. */
export function hostedModel(agent: string): string {
  return `hosted/${agent}`;
}

export function isHosted({ agent, model }: { agent?: string | null; model: string }): boolean {
  return typeof agent === "string" && model === hostedModel(agent);
}
