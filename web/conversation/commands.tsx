import { commandIn } from "../../src/api/typed-text.js";
import { describeUsage } from "../../src/api/usage.js";
import type { CommandView } from "../../src/api/views.js";
import type { Client } from "../../src/client/index.js";
import { openPane } from "../state/pane-tab.js";
import { useLoad } from "../state/use-load.js";
import { toast } from "../ui/toast.js";

type Offer = Omit<CommandView, "source">;

export interface PageCommand extends Omit<Offer, "hint"> {
  run(page: { client: Client; session: string; previewApply(): void }): Promise<void>;
}

const PAGE_COMMANDS: readonly PageCommand[] = [
  { name: "diff", description: "Show what this session has changed", run: async () => openPane("Changes") },
  { name: "apply", description: "Bring this fork's changes back", run: async ({ previewApply }) => previewApply() },
  { name: "jobs", description: "Show services and background tasks", run: async () => openPane("Shell") },
  {
    name: "cost",
    description: "Show the tokens and cost so far",
    run: async ({ client, session }) => toast({ text: describeUsage((await client.get(session)).usage) }),
  },
];

/** The command that the page carries out by itself, if the text is one. */
export function pageCommand(text: string): PageCommand | undefined {
  return PAGE_COMMANDS.find(({ name }) => text.trimEnd() === `/${name}`);
}

/** The commands that a name which is being typed may become. They are read each time that a name is begun. */
export function useCommands(text: string, session: string | null, cwd: string | undefined): Offer[] {
  const typed = /\s/.test(text) ? undefined : commandIn(text)?.name.toLowerCase();
  const { value } = useLoad(typed === undefined ? "" : `${session}:${cwd}`, async (client) => {
    if (typed === undefined) return [];
    return (await (session === null ? client.commandsIn({ cwd }) : client.commands(session))).commands;
  });
  if (typed === undefined) return [];
  const own = session === null ? [] : PAGE_COMMANDS.map((command) => ({ ...command, hint: "" }));
  const found = (value ?? []).filter(({ name }) => !own.some((other) => other.name === name));
  return [...found, ...own].filter(({ name }) => name.toLowerCase().startsWith(typed));
}
