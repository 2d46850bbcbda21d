import { messageOf, PerdureError } from "../base/errors.js";
import { type OutgoingSettings, outgoing } from "../base/network/outgoing.js";

export interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** A request as the AWS SDK hands it to its transport. */
interface SdkRequest {
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  query?: Record<string, string>;
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

const ANSWER_MS = 30_000;

/** STS and SSO lie beyond the proxy. The SDK asks a container's or an instance's metadata directly. */
function transport(send: typeof fetch): { handle(request: SdkRequest): Promise<{ response: object }> } {
  return {
    async handle({ protocol, hostname, port, path, query, method, headers, body }) {
      const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ""}${path}`);
      url.search = new URLSearchParams(query).toString();
      // `fetch` adds the length itself, and would send it twice.
      const { "content-length": _, ...rest } = headers;
      const answer = await send(url, { method, headers: rest, body, signal: AbortSignal.timeout(ANSWER_MS) });
      const bytes = new Uint8Array(await answer.arrayBuffer());
      return { response: { statusCode: answer.status, headers: Object.fromEntries(answer.headers), body: bytes } };
    },
  };
}

async function sdkChain(settings: OutgoingSettings, region: string): Promise<() => Promise<Credentials>> {
  const { defaultProvider } = await import("@aws-sdk/credential-provider-node");
  const clientConfig = { requestHandler: transport(outgoing(settings).fetch) };
  return defaultProvider({ clientConfig, parentClientConfig: { region } });
}

/** The keys in the variables, or else those of the AWS SDK's chain, which renews them before they expire. */
export function s3Credentials(settings: OutgoingSettings, region: string): () => Promise<Credentials> {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN } = settings.env;
  if (accessKeyId && secretAccessKey) {
    return async () => ({ accessKeyId, secretAccessKey, sessionToken: AWS_SESSION_TOKEN || undefined });
  }
  if (accessKeyId || secretAccessKey) {
    throw new PerdureError("invalid", "Set both of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither.");
  }
  let chain: Promise<() => Promise<Credentials>> | undefined;
  return async () => {
    chain ??= sdkChain(settings, region);
    return (await chain)().catch((error: unknown) => {
      const reason = messageOf((error instanceof TypeError && error.cause) || error);
      const fix = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give this machine a role.";
      throw new PerdureError("unavailable", `Found no credentials for S3 (${reason}). ${fix}`, { cause: error });
    });
  };
}
