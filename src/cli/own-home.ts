import { PerdureError } from "../base/errors.js";
import { loadSettingsWithOrigins } from "../config/load.js";
import type { Settings } from "../config/settings.js";
import { findGateway } from "../gateway/discovery.js";
import type { Core } from "../runtime/core.js";
import { warn } from "./output.js";

/** For commands that work on the home's own files, beside its gateway if it has one. */
export async function homeSettings(command: string): Promise<Settings> {
  const { settings } = loadSettingsWithOrigins({}, process.env);
  if (settings.url === undefined) return settings;
  const gateway = await findGateway(settings.home);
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

export async function withCore<T>(settings: Settings, work: (core: Core) => Promise<T>, onWarning = warn): Promise<T> {
  const { openCore } = await import("../runtime/open-core.js");
  const { core, close } = await openCore({ settings, serve: false, warn: onWarning });
  try {
    return await work(core);
  } finally {
    await close();
  }
}
