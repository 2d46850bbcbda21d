import { expect, onTestFinished } from "vitest";
import { Discord } from "./discord.js";
import type { Platform } from "./platform.js";
import { Slack } from "./slack.js";
import { Telegram } from "./telegram.js";

export type { Person, Place, Platform, Post } from "./platform.js";

const PLATFORMS = { telegram: Telegram, discord: Discord, slack: Slack };
export type PlatformName = keyof typeof PLATFORMS;
export const PLATFORM_NAMES = Object.keys(PLATFORMS) as PlatformName[];

/** A platform for the current test, which fails if any request broke the platform's rules. */
export async function startPlatform(name: PlatformName, { host = "127.0.0.1" } = {}): Promise<Platform> {
  const platform = await new PLATFORMS[name]().start(host);
  onTestFinished(async () => {
    await platform.close();
    expect(platform.violations).toEqual([]);
  });
  return platform;
}

/** Points Perdure at the platform, and admits Ana and Ben. Eve is a stranger. */
export function envFor(platform: Platform): Record<string, string> {
  return {
    ...platform.env,
    [`PERDURE_${platform.name.toUpperCase()}_ALLOW`]: `${platform.ids.ana},${platform.ids.ben}`,
  };
}
