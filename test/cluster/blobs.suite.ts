import { expect, test } from "vitest";
import { freePort } from "../../bench/servers/ports.js";
import { blobsSuite, listed } from "../../src/store/blobs.suite.js";
import { s3Blobs } from "../../src/store/s3-blobs.js";
import type { Rig } from "./rig.js";

export function blobCases(rig: Rig): void {
  blobsSuite(async () => {
    const url = rig.s3.newUrl();
    return { blobs: s3Blobs(url, rig.s3.env), overwrite: (id, bytes) => rig.s3.put(`${url}/${id}`, bytes) };
  });

  test("lists past one page, and nothing under a longer prefix", async () => {
    const url = `${rig.s3.newUrl()}/caf%C3%A9%20files/`;
    const blobs = s3Blobs(url, rig.s3.env, { pageSize: 2 });
    await s3Blobs(`${url}other`, rig.s3.env).put(Buffer.from("another cluster's"));
    const ids = await Promise.all([..."abcde"].map((text) => blobs.put(Buffer.from(text))));
    expect((await listed(blobs)).map(({ id }) => id).sort()).toEqual(ids.sort());
  });

  test("names a wrong key, a missing bucket and a server that is away, and takes none for a missing blob", async () => {
    const id = "0".repeat(64);
    const failsWith = (work: Promise<unknown>, cause: string) =>
      expect(work).rejects.toMatchObject({ code: "unavailable", message: expect.stringContaining(cause) });
    await Promise.all([
      failsWith(
        s3Blobs("s3://blobs", { ...rig.s3.env, AWS_SECRET_ACCESS_KEY: "wrong" }).get(id),
        "SignatureDoesNotMatch",
      ),
      failsWith(s3Blobs("s3://no-such-bucket", rig.s3.env).get(id), "NoSuchBucket"),
      failsWith(
        s3Blobs("s3://blobs", { ...rig.s3.env, AWS_ENDPOINT_URL: `http://127.0.0.1:${await freePort()}` }).has(id),
        "ECONNREFUSED",
      ),
    ]);
    expect(() => s3Blobs("s3://blobs", { AWS_SECRET_ACCESS_KEY: "half a pair" })).toThrow("AWS_ACCESS_KEY_ID");
  });
}
