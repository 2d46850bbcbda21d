import type { TrustRecords } from "../api/local-admin.js";
import { PerdureError } from "../base/errors.js";
import { loadSettings } from "../config/load.js";
import type { Settings } from "../config/settings.js";
import { findGateway } from "../gateway/discovery.js";
import type { Engine } from "../runtime/engine/engine.js";
import { warn } from "./output.js";

/** For commands that work on the home's own files, beside its gateway if it has one. */
export async function homeSettings(command: string): Promise<Settings> {
  const settings = loadSettings({}, process.env);
  if (settings.url === undefined) return settings;
  const gateway = await findGateway(settings.home, warn);
  if (
    gateway &&
    new URL(gateway.url).port === new URL(settings.url).port &&
    /^(localhost|127\.|\[::1\])/.test(new URL(settings.url).hostname)
  )
    return settings;
  const advice = `Run it where the gateway runs, or unset PERDURE_URL to use ${settings.home}.`;
  throw new PerdureError(
    "invalid",
    `${command} works on a home directly, and PERDURE_URL names another's gateway. ${advice}`,
  );
}

/** For commands that work only where the sessions run. */
export function localSettings(): Settings {
  const settings = loadSettings({}, process.env);
  if (settings.url === undefined) return settings;
  throw new PerdureError("invalid", "Run this on the gateway's machine, with PERDURE_URL unset.");
}

export async function withTrust(settings: Settings, work: (records: TrustRecords) => Promise<void>): Promise<void> {
  const host = await (await import("../runtime/open-host.js")).openHost({ settings, serve: false, warn });
  await work(host.admin().trust()).finally(() => host.close());
}

/** The engine is only to be handed to `transfer/`. */
export async function withEngine<T>(
  settings: Settings,
  work: (engine: Engine) => Promise<T>,
  onWarning = warn,
): Promise<T> {
  const { openEngine } = await import("../runtime/open-engine.js");
  const { engine, close } = await openEngine({ settings, serve: false, warn: onWarning });
  try {
    return await work(engine);
  } finally {
    await close();
  }
}
