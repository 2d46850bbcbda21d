export interface ChannelSpec {
  /** The variables that hold its tokens. Setting them turns the channel on, and their values are masked. */
  tokens: readonly [string, ...string[]];
  /** The platform's API root, unless the settings name another. */
  apiUrl: string;
  /** What a command begins with, in help. */
  prefix: "/" | "!";
  /** A request that tries the first token and changes nothing, for `doctor --connect`. */
  probe(token: string): RequestInit & { path: string };
}

/** The only list of channels. Each one's code is loaded from `src/channels/<name>/channel.ts`. */
export const CHANNELS = {
  telegram: {
    tokens: ["TELEGRAM_BOT_TOKEN"],
    apiUrl: "https://api.telegram.org",
    prefix: "/",
    probe: (token) => ({ path: `/bot${token}/getMe` }),
  },
  discord: {
    tokens: ["DISCORD_BOT_TOKEN"],
    apiUrl: "https://discord.com/api",
    prefix: "!",
    probe: (token) => ({ path: "/v10/users/@me", headers: { authorization: `Bot ${token}` } }),
  },
  slack: {
    tokens: ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"],
    apiUrl: "https://slack.com/api",
    prefix: "!",
    probe: (token) => ({ path: "/auth.test", method: "POST", headers: { authorization: `Bearer ${token}` } }),
  },
} satisfies Record<string, ChannelSpec>;

export type ChannelName = keyof typeof CHANNELS;
export const CHANNEL_NAMES = Object.keys(CHANNELS) as ChannelName[];

export interface ChannelSettings {
  /** Sender ids that are admitted without pairing. */
  allow: string[];
  apiUrl: string | undefined;
}

export interface ConfiguredChannel {
  name: ChannelName;
  /** The values of the spec's `tokens`, in their order. */
  tokens: string[];
  /** With no slash at its end. */
  apiUrl: string;
  /** A sentence that names the tokens that are not set, if any. */
  missing: string | undefined;
}

/** The channels that have at least one token set. */
export function configuredChannels(settings: {
  env: Readonly<Record<string, string | undefined>>;
  channels: Record<ChannelName, ChannelSettings>;
}): ConfiguredChannel[] {
  return CHANNEL_NAMES.flatMap((name) => {
    const spec: ChannelSpec = CHANNELS[name];
    const tokens = spec.tokens.map((variable) => settings.env[variable]?.trim() ?? "");
    const unset = spec.tokens.filter((_, at) => !tokens[at]).join(", ");
    // Discord's library adds the version itself.
    const apiUrl = (settings.channels[name].apiUrl ?? spec.apiUrl).replace(/(\/v10)?\/*$/, "");
    return tokens.some(Boolean) ? { name, tokens, apiUrl, missing: unset ? `${unset} is not set.` : undefined } : [];
  });
}
