import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PerdureError } from "../../base/errors.js";
import { decodeText } from "../../config/text-file.js";

/** Opens the text in the person's editor, which must have the terminal to itself, and returns what was saved. */
export async function editElsewhere(text: string): Promise<string> {
  const editor = process.env.VISUAL || process.env.EDITOR || "vi";
  const directory = await mkdtemp(join(tmpdir(), "perdure-"));
  const file = join(directory, "message.md");
  // Ctrl-C is for the editor, but the terminal sends it to both.
  const ignore = (): void => {};
  process.on("SIGINT", ignore);
  try {
    await writeFile(file, text);
    // As for git, the variable is a shell command, such as `code --wait`.
    const [code] = await once(spawn("sh", ["-c", `${editor} "$1"`, "sh", file], { stdio: "inherit" }), "exit");
    if (code === 0)
      return decodeText(await readFile(file))
        .replaceAll("\r\n", "\n")
        .trimEnd();
    const what = code === 127 ? "was not found. Set EDITOR" : "ended with an error";
    throw new PerdureError("failed", `The editor ${editor} ${what}. Your message is as it was.`);
  } finally {
    process.off("SIGINT", ignore);
    await rm(directory, { recursive: true, force: true });
  }
}
