import { setTimeout as sleep } from "node:timers/promises";
import { AwsV4Signer } from "aws4fetch";
import { messageOf, PerdureError } from "../base/errors.js";
import { type HeadersByOrigin, type OutgoingSettings, outgoing } from "../base/network/outgoing.js";
import type { Env } from "../config/settings.js";
import { blobIdOf, hashBlob, isBlobId, missingBlob, verifiedBlob } from "./blob-id.js";
import type { Blobs } from "./blobs.js";
import { type Credentials, s3Credentials } from "./s3-credentials.js";

interface Answer {
  status: number;
  body: Buffer;
}

const RETRY_WAITS_MS = [100, 400, 1500];
const ANSWER_MS = 30_000;
/** An upload also gets a second for each of these. */
const SLOWEST_BYTES_PER_SECOND = 250_000;
const LONGEST_DOWNLOAD_MS = 3_600_000;
const EMPTY = blobIdOf(new Uint8Array());

/** The text of the first such element. What is read here (ids, sizes, dates, codes) holds no markup. */
function element(xml: string, name: string): string | undefined {
  return new RegExp(`<${name}>([^<]*)</${name}>`).exec(xml)?.[1];
}

function bucketUrl(bucket: string, region: string, env: Env): string {
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL;
  if (endpoint && !(/^https?:\/\/[^/]/.test(endpoint) && URL.canParse(endpoint))) {
    throw new PerdureError("invalid", "AWS_ENDPOINT_URL must be a URL that starts with http:// or https://.");
  }
  if (endpoint) return `${endpoint.replace(/\/+$/, "")}/${bucket}`;
  // The wildcard certificate covers no name with a dot in it.
  return bucket.includes(".")
    ? `https://s3.${region}.amazonaws.com/${bucket}`
    : `https://${bucket}.s3.${region}.amazonaws.com`;
}

class S3Blobs implements Blobs {
  readonly shared = true;
  private readonly place: string;
  private readonly base: string;
  private readonly prefix: string;
  private readonly region: string;
  private readonly credentials: () => Promise<Credentials>;
  private readonly fetch: typeof fetch;
  private readonly signedExtras: Record<string, string>;
  private readonly signingKeys = new Map<string, ArrayBuffer>();

  constructor(
    url: string,
    settings: OutgoingSettings,
    private readonly pageSize: number,
  ) {
    const { env } = settings;
    const { hostname: bucket, pathname } = new URL(url);
    if (!bucket) throw new PerdureError("invalid", "PERDURE_BLOB_URL names no bucket. Write it as s3://bucket/prefix.");
    const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || "us-east-1";
    this.prefix = pathname
      .split("/")
      .flatMap((part) => (part ? `${decodeURIComponent(part)}/` : []))
      .join("");
    this.place = `s3://${bucket}/${this.prefix}`;
    this.base = bucketUrl(bucket, region, env);
    this.region = region;
    this.credentials = s3Credentials(settings, region);
    this.fetch = outgoing(settings).fetch;
    // S3 refuses a header of its own that is not signed.
    const extras = Object.entries(settings.httpHeaders?.[new URL(this.base).origin] ?? {});
    this.signedExtras = Object.fromEntries(extras.filter(([name]) => name.startsWith("x-amz-")));
  }

  /** Always uploads, since that is what renews a blob's age. */
  async put(bytes: Uint8Array): Promise<string> {
    const id = await hashBlob(bytes);
    await this.request("PUT", this.pathOf(id), { bytes, id });
    return id;
  }

  async get(id: string): Promise<Uint8Array> {
    const answer = isBlobId(id) ? await this.request("GET", this.pathOf(id)) : undefined;
    if (!answer || answer.status === 404) throw missingBlob(id, this.place);
    return verifiedBlob(id, answer.body, this.place);
  }

  async has(id: string): Promise<boolean> {
    return isBlobId(id) && (await this.request("HEAD", this.pathOf(id))).status !== 404;
  }

  async remove(id: string): Promise<void> {
    if (isBlobId(id)) await this.request("DELETE", this.pathOf(id));
  }

  async *list(): AsyncIterable<{ id: string; bytes: number; storedAt: number }> {
    // The delimiter keeps out what lies under a longer prefix, which may be another cluster's.
    const query = `/?list-type=2&max-keys=${this.pageSize}&delimiter=%2F&prefix=${encodeURIComponent(this.prefix)}`;
    for (let token: string | undefined, more = true; more; more = token !== undefined) {
      const from = token === undefined ? "" : `&continuation-token=${encodeURIComponent(token)}`;
      const page = (await this.request("GET", query + from)).body.toString();
      for (const item of page.split("<Contents>").slice(1)) {
        const id = element(item, "Key")?.split("/").at(-1) ?? "";
        // S3 drops the milliseconds, and a blob must never seem older than it is.
        const storedAt = Date.parse(element(item, "LastModified") ?? "") + 999;
        if (isBlobId(id)) yield { id, bytes: Number(element(item, "Size")), storedAt };
      }
      const next = element(page, "NextContinuationToken")?.replaceAll("&amp;", "&");
      token = element(page, "IsTruncated") === "true" ? next : undefined;
    }
  }

  private pathOf(id: string): string {
    return `/${(this.prefix + id).split("/").map(encodeURIComponent).join("/")}`;
  }

  /** Resolves with a success, or with 404 for a missing object. Every request here is safe to repeat. */
  private async request(method: string, path: string, upload?: { bytes: Uint8Array; id: string }): Promise<Answer> {
    for (let attempt = 0; ; attempt++) {
      let problem: string;
      try {
        const answer = await this.send(method, path, upload);
        if (answer.status < 300) return answer;
        const code = element(answer.body.toString(), "Code") ?? `status ${answer.status}`;
        if (answer.status === 404 && code !== "NoSuchBucket" && !upload && !path.startsWith("/?")) return answer;
        if (answer.status < 500 && answer.status !== 429 && code !== "RequestTimeout") {
          const advice = "Check PERDURE_BLOB_URL, the bucket's region and the AWS_* variables.";
          throw new PerdureError("unavailable", `${this.place} refused a request (${code}). ${advice}`);
        }
        problem = code;
      } catch (error) {
        if (error instanceof PerdureError) throw error;
        problem = messageOf((error instanceof Error && error.cause) || error);
      }
      const waitMs = RETRY_WAITS_MS[attempt];
      if (waitMs === undefined)
        throw new PerdureError("unavailable", `Can't reach ${this.place} (${problem}). Try again in a moment.`);
      await sleep(waitMs);
    }
  }

  private async send(method: string, path: string, upload?: { bytes: Uint8Array; id: string }): Promise<Answer> {
    const { url, headers } = await new AwsV4Signer({
      ...(await this.credentials()),
      region: this.region,
      service: "s3",
      cache: this.signingKeys,
      method,
      url: this.base + path,
      // A blob's name is its hash, so the server checks the bytes at no cost to us.
      headers: { ...this.signedExtras, "x-amz-content-sha256": upload?.id ?? EMPTY },
    }).sign();
    const late = new AbortController();
    const giveUp = (ms: number): NodeJS.Timeout => setTimeout(() => late.abort(new Error("no answer in time")), ms);
    let timer = giveUp(ANSWER_MS + ((upload?.bytes.length ?? 0) / SLOWEST_BYTES_PER_SECOND) * 1000);
    try {
      const response = await this.fetch(url, {
        method,
        headers,
        body: upload?.bytes,
        redirect: "manual",
        signal: late.signal,
      });
      clearTimeout(timer);
      timer = giveUp(LONGEST_DOWNLOAD_MS);
      return { status: response.status, body: Buffer.from(await response.arrayBuffer()) };
    } finally {
      clearTimeout(timer);
    }
  }
}

/** Blobs as the objects `<prefix>/<id>` of `s3://bucket/prefix`, with region and endpoint from the `AWS_*` variables. */
export function s3Blobs(
  url: string,
  env: Env,
  { pageSize = 1000, httpHeaders }: { pageSize?: number; httpHeaders?: HeadersByOrigin } = {},
): Blobs {
  return new S3Blobs(url, { env, httpHeaders }, pageSize);
}
