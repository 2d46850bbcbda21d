import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import type { Blobs } from "./blobs.js";
import { slicesOf } from "./search-terms.js";

export interface BlobsUnderTest {
  blobs: Blobs;
  /** Replaces a blob's bytes behind the back of `blobs`. */
  overwrite(id: string, bytes: Uint8Array): Promise<void>;
}

const ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

export async function listed(blobs: Blobs): Promise<{ id: string; bytes: number; storedAt: number }[]> {
  const all = [];
  for await (const blob of blobs.list()) all.push(blob);
  return all;
}

/** What all `Blobs` must do. `make` gives empty ones for the current test. */
export function blobsSuite(make: () => Promise<BlobsUnderTest>): void {
  test("names bytes by their SHA-256 and stores them once", async () => {
    const { blobs } = await make();
    expect(await listed(blobs)).toEqual([]);
    expect(await Promise.all([1, 2, 3].map(() => blobs.put(Buffer.from("abc"))))).toEqual([ABC, ABC, ABC]);
    expect(await listed(blobs)).toEqual([{ id: ABC, bytes: 3, storedAt: expect.closeTo(Date.now(), -6) }]);
  });

  test.each([0, 1, 1_000_000])("returns %i bytes exactly", async (size) => {
    const { blobs } = await make();
    const bytes = randomBytes(size + 2).subarray(1, -1);
    expect(bytes.equals(await blobs.get(await blobs.put(bytes)))).toBe(true);
  });

  test("removes a blob, and again without complaint", async () => {
    const { blobs } = await make();
    await blobs.put(Buffer.from("abc"));
    expect(await blobs.has(ABC)).toBe(true);
    await blobs.remove(ABC);
    await blobs.remove(ABC);
    expect(await blobs.has(ABC)).toBe(false);
    await expect(blobs.get(ABC)).rejects.toMatchObject({ code: "not_found" });
  });

  test.each(["", "..", `../${ABC}`, `${ABC}?x`])("has nothing under the name %j", async (id) => {
    const { blobs } = await make();
    await blobs.put(Buffer.from("abc"));
    expect(await blobs.has(id)).toBe(false);
    await expect(blobs.get(id)).rejects.toMatchObject({ code: "not_found" });
    await blobs.remove(id);
    expect(await blobs.has(ABC)).toBe(true);
  });

  test("gives a search the text of a long blob, and none of a changed or missing one", async () => {
    const { blobs, overwrite } = await make();
    const read = async (blob: string) => {
      const slices: string[] = [];
      for await (const slice of slicesOf({ text: "", blob }, blobs)) slices.push(slice);
      return slices;
    };
    const id = await blobs.put(Buffer.from(`first${" €".repeat(100_000)} last`));
    expect((await read(id)).join("")).toMatch(/^first[ €]+last$/);
    await overwrite(id, Buffer.from("changed"));
    expect([await read(id), await read(ABC)]).toEqual([[], []]);
  });

  test("reports changed bytes, and heals when the blob is stored again", async () => {
    const { blobs, overwrite } = await make();
    await blobs.put(Buffer.from("abc"));
    await overwrite(ABC, Buffer.from("abd"));
    await expect(blobs.get(ABC)).rejects.toMatchObject({ code: "damaged" });
    await blobs.put(Buffer.from("abc"));
    expect(Buffer.from(await blobs.get(ABC)).toString()).toBe("abc");
  });
}
