import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { PerdureError } from "../base/errors.js";
import { writeOnce } from "../base/files.js";
import { explainFileError } from "./errors.js";
import { prepareHome } from "./home.js";

function create(file: string): void {
  const host = hostname()
    .replace(/[^\w.-]/g, "-")
    .slice(0, 40);
  writeOnce(file, `${host}-${randomBytes(4).toString("hex")}\n`);
}

/** What the cluster calls this machine. It is kept in the home, because a container's host name does not last. */
export function nodeName(home: string): string {
  const file = join(home, "node");
  prepareHome(home);
  try {
    if (!existsSync(file)) create(file);
    const name = readFileSync(file, "utf8").trim();
    if (/^[\w.-]{1,64}$/.test(name)) return name;
  } catch (error) {
    throw explainFileError(error, file);
  }
  throw new PerdureError("invalid", `${file} must hold this node's name: up to 64 letters, digits, dots and dashes.`);
}
