import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AwsClient } from "aws4fetch";
import { quietPort } from "../../bench/servers/ports.js";
import { missing } from "./programs.js";

const SEAWEEDFS_PLACES: string[] = ["/opt/perdure-seaweedfs/bin"];
const KEYS = { accessKeyId: "perdure-test", secretAccessKey: "only-for-this-test-server" };

export interface S3 {
  env: Record<string, string>;
  /** A prefix that nothing has used, as `PERDURE_BLOB_URL` takes it. */
  newUrl(): string;
  put(url: string, bytes: Uint8Array): Promise<void>;
  remove(): Promise<void>;
}

export function missingS3(): boolean {
  return missing("weed", SEAWEEDFS_PLACES);
}

/** SeaweedFS on loopback, checking signatures. */
export async function startS3(): Promise<S3> {
  const directory = mkdtempSync(join(tmpdir(), "perdure-s3-"));
  // It takes four ports, and each of them plus 10,000.
  const port = await quietPort(1, 2, 3, 10_000, 10_001, 10_002, 10_003);
  const credentials = [{ accessKey: KEYS.accessKeyId, secretKey: KEYS.secretAccessKey }];
  writeFileSync(
    join(directory, "s3.json"),
    JSON.stringify({ identities: [{ name: "test", credentials, actions: ["Admin"] }] }),
  );
  const flags = `server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3.port.iceberg=0 -dir=. -s3.config=s3.json
    -s3.port=${port} -master.port=${port + 1} -volume.port=${port + 2} -filer.port=${port + 3} -master.volumeSizeLimitMB=256`;
  const PATH = [process.env.PATH, ...SEAWEEDFS_PLACES].join(delimiter);
  // A new server makes writes wait for 15 seconds before it adds a second volume.
  const env = { HOME: directory, PATH, WEED_MASTER_VOLUME_GROWTH_COPY_1: "1" };
  const server = spawn("weed", flags.split(/\s+/), {
    cwd: directory,
    stdio: "ignore",
    env,
  });
  const exited = once(server, "exit");
  const kill = (): boolean => server.kill("SIGKILL");
  process.once("exit", kill);
  const endpoint = `http://127.0.0.1:${port}`;
  const client = new AwsClient({ ...KEYS, service: "s3", region: "us-east-1", retries: 0 });
  const put = (url: string, body?: Uint8Array): Promise<boolean> =>
    client.fetch(url.replace("s3:/", endpoint), { method: "PUT", body }).then(
      (response) => response.text().then(() => response.ok),
      () => false,
    );
  while (!(await put("s3://blobs").then(() => put("s3://blobs/ready", Buffer.alloc(9999))))) {
    if (server.exitCode !== null) throw new Error(`SeaweedFS did not start in ${directory}.`);
    await sleep(50);
  }
  let prefixes = 0;
  return {
    env: {
      AWS_ENDPOINT_URL: endpoint,
      AWS_ACCESS_KEY_ID: KEYS.accessKeyId,
      AWS_SECRET_ACCESS_KEY: KEYS.secretAccessKey,
    },
    newUrl: () => `s3://blobs/test-${++prefixes}`,
    async put(url, bytes) {
      if (!(await put(url, bytes))) throw new Error(`SeaweedFS refused ${url}.`);
    },
    async remove() {
      process.off("exit", kill);
      kill();
      await exited;
      rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
