import type { ReactNode } from "react";
import { commandSuggestion, openMention, pathSuggestion, type Suggestion } from "../../src/api/typed-text.js";
import type { Client } from "../../src/client/index.js";
import { useLoad } from "../state/use-load.js";
import { useCommands } from "./commands.js";

const SHOWN = 8;

interface Offered {
  label: "Commands" | "Files";
  /** `text` is the whole message once the offer is taken. */
  offers: Suggestion[];
}

/** What the command or the `@path` that is being typed may become. */
export function useOffers(text: string, session: string | null, cwd: string | undefined): Offered {
  const commands = useCommands(text, session, cwd);
  const mention = openMention(text);
  const find = async (client: Client): Promise<{ query?: string; paths: string[] }> => {
    if (!mention) return { paths: [] };
    const request = { query: mention.query, limit: SHOWN };
    const paths = await (session === null ? client.pathsIn({ ...request, cwd }) : client.paths(session, request));
    return { query: mention.query, paths };
  };
  const { value } = useLoad(mention ? `${session}:${cwd}` : "", find, mention?.query);
  if (!mention) return { label: "Commands", offers: commands.slice(0, SHOWN).map(commandSuggestion) };
  const paths = value?.query === mention.query ? value.paths.map(pathSuggestion) : [];
  const before = text.slice(0, -mention.length);
  return { label: "Files", offers: paths.map((offer) => ({ ...offer, text: before + offer.text })) };
}

export function Offers({ label, offers, onChoose }: Offered & { onChoose(text: string): void }): ReactNode {
  if (offers.length === 0) return null;
  return (
    <ul className="commands" aria-label={label}>
      {offers.map(({ label: name, detail, text }) => (
        <li key={name}>
          <button type="button" className="row" onClick={() => onChoose(text)}>
            <code className={label === "Files" ? "plain" : undefined}>{name}</code>
            <span className="clip muted">{detail}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}
