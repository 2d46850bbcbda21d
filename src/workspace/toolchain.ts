import type { Toolchain } from "../api/workspace-views.js";
import { runGitSync } from "../base/git.js";
import type { Env } from "../config/settings.js";
import { CREDENTIAL_NAME, withoutLogins } from "./credentials.js";

/** Variables that name a file or folder which a toolchain reads. */
export const TOOLCHAIN_PATHS = [
  ...["NVM_DIR", "PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "GOROOT"],
  ...["JAVA_HOME", "DOTNET_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "SSL_CERT_FILE", "SSL_CERT_DIR"],
  ...[
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "COREPACK_HOME",
    "UV_PYTHON_INSTALL_DIR",
  ],
];

/** They say where the user's settings are. A sandbox gets those settings in their usual places, and not these. */
export const SETTINGS_PLACES = [
  "XDG_CONFIG_HOME",
  "GIT_CONFIG_GLOBAL",
  "NPM_CONFIG_USERCONFIG",
  "npm_config_userconfig",
  "PIP_CONFIG_FILE",
];
/** Where package managers fetch from. */
const REGISTRY = new RegExp(
  `^(${[
    "COREPACK_\\w+|(NPM_CONFIG|npm_config|PNPM_CONFIG|pnpm_config|BUN_CONFIG|YARN)_(REGISTRY|registry)|YARN_NPM_REGISTRY_SERVER",
    "PIP_((EXTRA_|NO_)?INDEX(_URL)?|TRUSTED_HOST|FIND_LINKS)|UV_((DEFAULT_|EXTRA_)?INDEX(_URL|_STRATEGY)?|NATIVE_TLS)",
    "GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|FLAGS)|CARGO_REGISTRIES_\\w+_INDEX|CARGO_REGISTRY_DEFAULT|RUSTUP_DIST_SERVER",
  ].join("|")})$`,
);

// The identity does not travel as GIT_AUTHOR_NAME, which would override a repository's own.
export const IDENTITY_NAME = "GIT_IDENTITY_NAME";
export const IDENTITY_EMAIL = "GIT_IDENTITY_EMAIL";

const NAMES: ReadonlySet<string> = new Set([
  ...TOOLCHAIN_PATHS,
  ...SETTINGS_PLACES,
  ...["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "NVM_BIN", "PYENV_VERSION"],
  ...["RBENV_VERSION", "RUSTUP_TOOLCHAIN", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME"],
  ...["GIT_COMMITTER_EMAIL", IDENTITY_NAME, IDENTITY_EMAIL],
]);

export function toolchainVariables(env: Env): Record<string, string> {
  const entries = Object.entries(env).flatMap(([name, value]): [string, string][] => {
    if (!value || value.includes("\0")) return [];
    if (NAMES.has(name)) return [[name, value]];
    const isCredential = CREDENTIAL_NAME.test(name) && name !== "COREPACK_INTEGRITY_KEYS";
    return REGISTRY.test(name) && !isCredential ? [[name, withoutLogins(value)]] : [];
  });
  return Object.fromEntries(entries);
}

function gitIdentity(env: Env, directory: string | undefined): Env {
  // The directory only selects `includeIf` sections. The repository's own settings are not read.
  const args = ["config", "--global", "--includes", "--null", "--get-regexp", "^user\\.(name|email)$"];
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = env;
  const entries = runGitSync(args, { cwd: directory, env: { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } }).split("\0");
  const find = (key: string): string | undefined =>
    entries.findLast((entry) => entry.startsWith(`${key}\n`))?.slice(key.length + 1);
  return { [IDENTITY_NAME]: find("user.name"), [IDENTITY_EMAIL]: find("user.email") };
}

/** What commands need of a person's terminal. It is stored in the log, so it holds no credentials. */
export function captureToolchain(env: Env, directory?: string): Toolchain {
  return { env: toolchainVariables({ ...env, ...gitIdentity(env, directory) }) };
}
