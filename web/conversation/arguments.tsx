import { type ReactNode, useMemo } from "react";
import type { JsonObject } from "../../src/session/format/content.js";
import { Code, languageOf } from "../ui/code.js";
import { Lines } from "../ui/diff.js";
import { type Line, linesOfEdit } from "../ui/patch.js";

export function useEdit(tool: string, { oldText, newText }: JsonObject): Line[] | undefined {
  return useMemo(() => {
    if (tool !== "edit" || typeof oldText !== "string" || typeof newText !== "string") return undefined;
    return linesOfEdit(oldText, newText);
  }, [tool, oldText, newText]);
}

/** Spells out the characters that make text display in another order than it runs in. */
function inReadingOrder(args: JsonObject): JsonObject {
  const spelled = (mark: string): string => `<U+${mark.charCodeAt(0).toString(16).toUpperCase()}>`;
  return JSON.parse(JSON.stringify(args).replace(/[\u202a-\u202e\u2066-\u2069]/g, spelled));
}

interface ArgumentsProps {
  tool: string;
  args: JsonObject;
}

/** Every argument in full: a person must see all that they allow. */
export function Arguments({ tool, args: given }: ArgumentsProps): ReactNode {
  const args = useMemo(() => inReadingOrder(given), [given]);
  const edit = useEdit(tool, args);
  const body = { shell: "command", job: "command", write: "content" }[tool] ?? "";
  const code = args[body];
  const apart = edit ? ["oldText", "newText"] : typeof code === "string" ? [body] : [];
  const rest = Object.entries(args).filter(([name]) => !apart.includes(name));
  return (
    <>
      {rest.length > 0 && (
        <dl className="pairs">
          {rest.map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{typeof value === "string" ? value : JSON.stringify(value, null, 2)}</dd>
            </div>
          ))}
        </dl>
      )}
      {edit && <Lines lines={edit} />}
      {apart[0] === body && (
        <Code text={String(code)} language={tool === "write" ? languageOf(String(args.path)) : "bash"} />
      )}
    </>
  );
}
