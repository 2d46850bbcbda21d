/** A path with one character per byte, since a file's name need not be valid UTF-8. */
export type RawPath = string;

const NON_ASCII = /[\u0080-\uffff]/;

export function toRaw(text: string): RawPath {
  return NON_ASCII.test(text) ? Buffer.from(text).toString("latin1") : text;
}

export function toText(path: RawPath): string {
  return NON_ASCII.test(path) ? Buffer.from(path, "latin1").toString() : path;
}

/** In the form that `node:fs` takes. */
export function onDisk(path: RawPath): string | Buffer {
  return NON_ASCII.test(path) ? Buffer.from(path, "latin1") : path;
}

/** Joins two paths, of which either may be empty. */
export function under(folder: RawPath, name: RawPath): RawPath {
  if (folder === "" || name === "") return folder + name;
  return folder === "/" ? folder + name : `${folder}/${name}`;
}

export function parentOf(path: RawPath): RawPath {
  return path.slice(0, Math.max(path.lastIndexOf("/"), path.startsWith("/") ? 1 : 0));
}

export function nameOf(path: RawPath): RawPath {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function isWithin(folder: RawPath, path: RawPath): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}

/** Whether `paths` has a relative path, or a folder that it is in. */
export function isWithinAny(paths: ReadonlySet<RawPath>, path: RawPath): boolean {
  return path !== "" && (paths.has(path) || isWithinAny(paths, parentOf(path)));
}

/** Whether some file system would take the name for `.git`. macOS ignores case and these zero-width characters. */
export function isGitName(name: RawPath): boolean {
  if (!name.startsWith(".") && !NON_ASCII.test(name)) return false;
  return /^\.git$/i.test(toText(name).replace(/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g, ""));
}

/** Up to ten paths for a note. */
export function listed(paths: readonly RawPath[]): string {
  const shown = paths.slice(0, 10).map(toText).join(", ");
  return paths.length > 10 ? `${shown} and ${paths.length - 10} more` : shown;
}

/** A note that ends in a list of the paths, or none when there are none. */
export function noteOn(paths: readonly RawPath[], text: string): string[] {
  return paths.length > 0 ? [`${text}: ${listed(paths)}.`] : [];
}
