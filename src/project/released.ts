import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { fromStored, type ProjectState } from "./state.js";

// Release 0.1.0 kept a project's state in a file. It is read until a run has put it in the log.

export function folderOf(home: string, id: string): string {
  return join(home, "harness", id);
}

function fileOf(home: string, id: string): string {
  return join(folderOf(home, id), "ledger.json");
}

export function releasedProjects(home: string): string[] {
  const parent = folderOf(home, "");
  return (existsSync(parent) ? readdirSync(parent) : []).filter((id) => existsSync(fileOf(home, id)));
}

export function releasedState(home: string, id: string): ProjectState | undefined {
  if (!releasedProjects(home).includes(id)) return undefined;
  const text = readFileSync(fileOf(home, id), "utf8");
  try {
    return fromStored(JSON.parse(text));
  } catch (cause) {
    const advice = "Delete the file to go on from the list as it is committed.";
    throw new PerdureError("damaged", `${fileOf(home, id)} is damaged. ${advice}`, { cause });
  }
}

export function retireReleasedState(home: string, id: string): void {
  if (existsSync(fileOf(home, id))) renameSync(fileOf(home, id), `${fileOf(home, id)}.taken-over`);
}
