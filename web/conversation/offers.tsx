import type { ReactNode } from "react";
import { mentionOf, openMention } from "../../src/api/typed-text.js";
import type { Client } from "../../src/client/index.js";
import { useLoad } from "../state/use-load.js";
import { useCommands } from "./commands.js";

const SHOWN = 8;

interface Offered {
  label: "Commands" | "Files";
  /** `text` is the whole message once the offer is taken. */
  offers: { name: string; detail?: string; text: string }[];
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
  if (!mention) {
    const offers = commands.slice(0, SHOWN).map(({ name, hint, description }) => ({
      name: `/${name} ${hint}`.trim(),
      detail: description,
      text: `/${name} `,
    }));
    return { label: "Commands", offers };
  }
  // A folder stays open, so that its files are offered next.
  const ending = (path: string): string =>
    path.endsWith("/") ? mentionOf(path).replace(/"$/, "") : `${mentionOf(path)} `;
  const paths = value?.query === mention.query ? value.paths : [];
  return {
    label: "Files",
    offers: paths.map((name) => ({ name, text: text.slice(0, -mention.length) + ending(name) })),
  };
}

export function Offers({ label, offers, onChoose }: Offered & { onChoose(text: string): void }): ReactNode {
  if (offers.length === 0) return null;
  return (
    <ul className="commands" aria-label={label}>
      {offers.map(({ name, detail, text }) => (
        <li key={name}>
          <button type="button" className="row" onClick={() => onChoose(text)}>
            <code className={detail === undefined ? "plain" : undefined}>{name}</code>
            <span className="clip muted">{detail}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}
