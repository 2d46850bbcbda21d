import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { loadSettings } from "../../src/config/load.js";
import { checkNetwork } from "../../src/transfer/doctor/network-checks.js";
import { checkStore } from "../../src/transfer/doctor/store-checks.js";
import { makeCertificate, missingPooler, missingProxy, serve, startPooler, startProxy } from "../support/network.js";
import { missingPostgres, query, startPostgres } from "../support/postgres.js";
import { tempDir } from "../support/temp.js";
import { writeTree } from "../support/tool-bench.js";

describe.skipIf(missingProxy())("S3's credentials", () => {
  const Expiration = new Date(Date.now() + 3_600_000).toISOString();
  const role = (AccessKeyId) => JSON.stringify({ AccessKeyId, SecretAccessKey: "s", Token: "t", Expiration });

  /** What `doctor --connect` finds, and the headers that the bucket got. The AWS SDK reads the process's variables. */
  async function listWith(sourceOf) {
    const [proxy, home] = [await startProxy(), tempDir()];
    const file = (name, text) => join(writeTree(home, { [name]: text }), name);
    const seen = [];
    const bucket = await serve((request, response) => {
      seen.push(request.headers);
      response.end("<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>");
    });
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) vi.stubEnv(name, undefined);
    const sealed = { AWS_EC2_METADATA_DISABLED: "true", AWS_CONFIG_FILE: file("config", "") };
    const source = { ...sealed, AWS_SHARED_CREDENTIALS_FILE: file("none", ""), ...(await sourceOf(file)) };
    for (const [name, value] of Object.entries(source)) vi.stubEnv(name, value);
    const httpHeaders = { [bucket]: { "x-amz-expected-bucket-owner": "1" } };
    const env = { ...source, ...proxy.env, AWS_ENDPOINT_URL_S3: bucket };
    const checks = await checkNetwork(loadSettings({ home, blobUrl: "s3://blobs", httpHeaders }, env), true);
    return { check: checks.find(({ name }) => name === "s3"), headers: seen[0], proxy };
  }

  test.each(
    Object.entries({
      variables: () => ({ AWS_ACCESS_KEY_ID: "variables", AWS_SECRET_ACCESS_KEY: "s" }),
      profile: (file) => ({
        AWS_PROFILE: "work",
        AWS_SHARED_CREDENTIALS_FILE: file("keys", "[work]\naws_access_key_id = profile\naws_secret_access_key = s\n"),
      }),
      container: async () => ({
        AWS_CONTAINER_CREDENTIALS_FULL_URI: await serve((_, response) => response.end(role("container")), "127.0.0.1"),
      }),
      instance: async () => ({
        AWS_EC2_METADATA_SERVICE_ENDPOINT: await serve(
          ({ url }, response) => response.end(url.endsWith("/node") ? role("instance") : "node"),
          "127.0.0.1",
        ),
        AWS_EC2_METADATA_DISABLED: undefined,
      }),
      identity: async (file) => ({
        AWS_ROLE_ARN: "arn:aws:iam::123456789012:role/node",
        AWS_WEB_IDENTITY_TOKEN_FILE: file("token", "jwt"),
        AWS_ENDPOINT_URL_STS: await serve(({ headers }, response) =>
          response.end(`<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
            <AccessKeyId>${headers.via ? "identity" : "not-proxied"}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
            <SessionToken>t</SessionToken><Expiration>${Expiration}</Expiration>
            </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`),
        ),
      }),
    }),
  )("come from the source %s, and sign requests through the proxy", async (key, sourceOf) => {
    const { check, headers } = await listWith(sourceOf);
    expect(check).toEqual({ name: "s3", status: "ok", found: "the bucket answers" });
    expect(headers.authorization).toMatch(new RegExp(`Credential=${key}/.*x-amz-expected-bucket-owner`));
    expect(headers.via).toContain("tinyproxy");
  });

  test("are asked for when no source has any", async () => {
    const { check, headers } = await listWith(() => ({}));
    expect(check).toMatchObject({ status: "failed", fix: expect.stringMatching(/no credentials.*AWS_ACCESS_KEY_ID/) });
    expect(headers).toBeUndefined();
  });
});

test.skipIf(missingPostgres() || missingPooler() || missingProxy())(
  "PostgreSQL's faults of TLS and of pooling come with their fixes, which work",
  async () => {
    const { caFile, ...tls } = makeCertificate("DNS:localhost");
    const postgres = await startPostgres({ tls });
    onTestFinished(() => postgres.remove());
    const url = await postgres.createDatabase();
    const named = url.replace("127.0.0.1", "localhost");
    const examine = async (databaseUrl) => {
      const settings = loadSettings({ home: tempDir(), databaseUrl, blobUrl: `file://${tempDir()}` }, {});
      const [{ status, fix }] = await checkStore(settings, false);
      return fix ?? status;
    };
    const session = await startPooler(url, "pool_mode = session");
    for (const more of [[], ["default_pool_size = 1"], ["server_round_robin = 1"]]) {
      const pooled = await startPooler(url, "pool_mode = transaction", ...more);
      if (more.length > 0) await Promise.all([1, 2].map(() => query(pooled, "SELECT pg_sleep(0.1)")));
      expect(await examine(pooled)).toMatch(/is a transaction pooler.*session mode/);
    }
    expect(await query(url, "SELECT FROM pg_namespace WHERE nspname LIKE 'perdure%'")).toEqual([]);
    expect(await examine(`${named}?sslmode=require`)).toMatch(/CA that Node does not know.*sslrootcert=/);
    expect(await examine(`${named}?sslmode=verify-full&sslrootcert=${caFile}.gone`)).toContain("Check the files");
    expect(await examine(`${session}?sslmode=verify-full`)).toContain("Turn TLS on");
    expect(await examine(`${named}?sslmode=verify-full&sslrootcert=${caFile}`)).toBe("ok");
    expect(await examine(`${url}?sslmode=no-verify`)).toBe("ok");
    expect(await examine(session)).toBe("ok");
  },
);
