import { delimiter } from "node:path";
import { isSecretName, secretValues } from "../../config/secrets.js";
import type { Env, Settings } from "../../config/settings.js";
import { withoutLogins } from "../credentials.js";
import type { SandboxPlan } from "./sandbox.js";

const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** Turns off pagers, editors and password prompts, since commands have no terminal. */
const UNATTENDED = { TERM: "dumb", PAGER: "cat", GIT_PAGER: "cat", GIT_EDITOR: "true", GIT_TERMINAL_PROMPT: "0" };
/** These belong to the shell that started Perdure, or would change how ours starts. */
const NOT_INHERITED =
  /^(PERDURE_.*|GIT_IDENTITY_.*|BASH_ENV|ENV|SHELLOPTS|BASHOPTS|POSIXLY_CORRECT|TMOUT|IFS|PS\d|PWD|OLDPWD|SHLVL|_)$/;

export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

/** Perdure's own credentials never pass. One of the person's `secrets` does when `passEnv` names it. */
function withoutSecrets(env: Env, settings: Settings): Record<string, string> {
  const secrets = secretValues(settings);
  const entries = Object.entries(env).flatMap(([name, value]) => {
    if (value === undefined || !VARIABLE_NAME.test(name) || NOT_INHERITED.test(name)) return [];
    const isSecret = settings.passEnv.includes(name)
      ? isSecretName(name, { secrets: [] })
      : isSecretName(name, settings) || (name !== "PATH" && secrets.includes(value.trim()));
    return isSecret ? [] : [[name, value] as const];
  });
  return Object.fromEntries(entries);
}

/** `inherited` is what this kind of sandbox takes from the runtime's own variables. */
export function baseEnvironment({ settings, toolchain, trusted }: SandboxPlan, inherited: Env): Record<string, string> {
  if (!trusted) return { ...UNATTENDED, PATH: SYSTEM_PATH, LANG: "C.UTF-8" };
  const folders = [toolchain.PATH, settings.env.PATH].flatMap((path) => path?.split(delimiter) ?? []);
  const PATH = [...new Set(folders.filter(Boolean))].join(delimiter) || SYSTEM_PATH;
  const passed = Object.fromEntries(
    settings.passEnv.map((name) => [name, settings.env[name]] as const).filter(([, value]) => value !== undefined),
  );
  // The toolchain's address of a registry has lost its login. One that has kept it, and is passed anyway, wins.
  const given = { ...inherited, ...passed };
  const own = Object.entries(toolchain).filter(([name, value]) => withoutLogins(given[name] ?? "") !== value);
  return withoutSecrets({ ...inherited, ...UNATTENDED, ...passed, ...Object.fromEntries(own), PATH }, settings);
}
