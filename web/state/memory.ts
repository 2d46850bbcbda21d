import { del, delMany, get, keys, set } from "idb-keyval";
import type { NewAttachment } from "../../src/api/requests.js";
import { isSessionId } from "../../src/api/session-id.js";
import { uuid } from "./ids.js";
import { PREFIX, store, stored, storedKeys } from "./storage.js";
import { Store } from "./store.js";

/** A file whose bytes are in `Memory`. */
export interface KeptFile {
  id: string;
  name: string;
  mediaType: string;
  bytes: number;
}

export function isKeptFile(value: unknown): value is KeptFile {
  const { id, name, mediaType, bytes } = Object(value);
  return [id, name, mediaType].every((each) => typeof each === "string") && typeof bytes === "number";
}

/** What an earlier release kept with no owner's name. */
const UNOWNED = /^(session$|draft\.|outbox\.)/;

function base64Of(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = (): void => reject(reader.error);
    reader.onload = (): void => resolve(String(reader.result).split(",").at(-1) ?? "");
    reader.readAsDataURL(blob);
  });
}

/** IndexedDB can be blocked or full, and then a file lasts as long as the page. */
async function ifAllowed<T>(work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch {
    return undefined;
  }
}

/**
 * All that the browser keeps for one owner. Text goes to `localStorage`, which has it before a key press ends, and the
 * bytes of files go to IndexedDB, which has room for them.
 */
export class Memory {
  readonly #prefix: string;
  readonly #texts = new Map<string, Store<string>>();
  readonly #files = new Map<string, Promise<string | undefined>>();

  constructor(owner: string) {
    this.#prefix = `of.${encodeURIComponent(owner)}/`;
  }

  /** Only for the owner of the token that the earlier release left. */
  adoptUnowned(): void {
    for (const key of storedKeys("").filter((each) => UNOWNED.test(each))) {
      const value = stored(key);
      store(key, null);
      this.write(key, value ?? "");
    }
  }

  /** The text under a key, to read or to watch. It is empty when nothing is kept. */
  text(key: string): Store<string> {
    const text = this.#texts.get(key) ?? new Store(stored(this.#prefix + key) ?? "");
    this.#texts.set(key, text);
    return text;
  }

  write(key: string, text: string): void {
    store(this.#prefix + key, text === "" ? null : text);
    this.#texts.get(key)?.set(text);
  }

  keys(prefix: string): string[] {
    return storedKeys(this.#prefix + prefix).map((key) => key.slice(this.#prefix.length));
  }

  /** Takes what another tab wrote, so that neither overwrites the other's draft with an old one. */
  followOtherTabs(signal: AbortSignal): void {
    const prefix = PREFIX + this.#prefix;
    const take = ({ key, newValue }: StorageEvent): void => {
      if (key?.startsWith(prefix)) this.#texts.get(key.slice(prefix.length))?.set(newValue ?? "");
    };
    addEventListener("storage", take, { signal });
  }

  /** `saved` says whether the file will outlast the page. */
  keepFile(blob: Blob, name: string): { file: KeptFile; saved: Promise<boolean> } {
    const file = { id: uuid(), name, mediaType: blob.type || "application/octet-stream", bytes: blob.size };
    const data = base64Of(blob).catch(() => undefined);
    this.#files.set(file.id, data);
    const saved = ifAllowed(async () => set(this.#fileKey(file), await data).then(() => true));
    return { file, saved: saved.then(Boolean) };
  }

  async readFile(file: KeptFile): Promise<NewAttachment> {
    const { id, name, mediaType } = file;
    const data: unknown = await (this.#files.get(id) ?? ifAllowed(() => get(this.#fileKey(file))));
    if (typeof data !== "string") throw new Error(`The browser no longer has ${name}. Edit, and attach it again.`);
    return { name, mediaType, data };
  }

  dropFiles(files: readonly KeptFile[]): void {
    for (const file of files) {
      this.#files.delete(file.id);
      void ifAllowed(() => del(this.#fileKey(file)));
    }
  }

  lastSession(): string | null {
    const id = this.text("session").get();
    return isSessionId(id) ? id : null;
  }

  remember(session: string): void {
    this.write("session", session);
  }

  async clear(): Promise<void> {
    for (const key of this.keys("")) this.write(key, "");
    const isOwn = (key: IDBValidKey): boolean => String(key).startsWith(PREFIX + this.#prefix);
    await ifAllowed(async () => delMany((await keys()).filter(isOwn)));
  }

  #fileKey({ id }: KeptFile): string {
    return PREFIX + this.#prefix + id;
  }
}
