import { type ReactNode, useMemo } from "react";
import { argumentsBesidePreview, previewLines } from "../../src/api/approval.js";
import { type CallDisplay, displayCall, type ToolDisplay } from "../../src/api/tool-display.js";
import type { JsonObject } from "../../src/session/format/content.js";
import type { Pending } from "../../src/session/format/state.js";
import { Code, languageOf } from "../ui/code.js";
import { Lines } from "../ui/lines.js";
import { type Line, linesOfEdit } from "../ui/patch.js";
import { Terms } from "../ui/terms.js";

/** The tools' displays by name, which vite.config.ts builds into the page. */
declare const TOOL_DISPLAYS: Record<string, ToolDisplay | undefined>;

export function useDisplay(tool: string, args: JsonObject): CallDisplay & { edit: Line[] | undefined } {
  const display = displayCall(TOOL_DISPLAYS[tool], args);
  const { oldText, newText = "" } = display.change ?? {};
  const edit = useMemo(() => (oldText === undefined ? undefined : linesOfEdit(oldText, newText)), [oldText, newText]);
  return { ...display, edit };
}

/** Spells out the characters that make text display in another order than it runs in. */
function inReadingOrder<Value>(args: Value): Value {
  const spelled = (mark: string): string => `<U+${mark.charCodeAt(0).toString(16).toUpperCase()}>`;
  return JSON.parse(JSON.stringify(args).replace(/[\u202a-\u202e\u2066-\u2069]/g, spelled));
}

type Props = Pick<Pending, "tool" | "args"> & { whole?: boolean };

/** Every argument in full: a person must see all that they allow. */
export function Arguments({ tool, args: given, whole }: Props): ReactNode {
  const args = useMemo(() => inReadingOrder(given), [given]);
  const { edit, change, command, file = "", rest } = useDisplay(tool, args);
  const textOf = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const terms = Object.entries(rest).map(([name, value]): [string, string] => [name, textOf(value)]);
  return (
    <>
      {terms.length > 0 && <Terms className="pairs" terms={terms} />}
      {edit && <Lines lines={edit} whole={whole} />}
      {change && !edit && <Code text={change.newText} language={languageOf(file)} />}
      {command !== undefined && <Code text={command} language="bash" />}
    </>
  );
}

/** A call that waits for approval, with all that it will change. */
export function Proposal({ pending }: { pending: Pending }): ReactNode {
  const shown = useMemo(() => inReadingOrder(pending), [pending]);
  const lines = useMemo(() => previewLines(shown), [shown]);
  return (
    <>
      <Arguments tool={shown.tool} args={argumentsBesidePreview(shown)} whole />
      {shown.preview && <Code text={shown.preview.note} />}
      {lines.length > 0 && <Lines lines={lines} whole />}
    </>
  );
}
