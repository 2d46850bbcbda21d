import type { Settings } from "../../config/settings.js";
import { isListed, locateCommand } from "../../runtime/hosted/agents.js";
import { credentialOf, installAdvice, signInAdvice } from "../../runtime/hosted/launch.js";
import { type Check, ok, warning } from "./check.js";

/** One line for each hosted agent that is installed or configured. None is started. */
export function checkHostedAgents(settings: Settings): Check[] {
  return Object.entries(settings.hostedAgents)
    .filter(([name, hosted]) => isListed(name, hosted, settings))
    .map(([name, hosted]) => {
      const label = `agent ${name}`;
      const path = locateCommand(hosted, settings.env.PATH);
      if (!path) return warning(label, `${hosted.command} is not installed.`, installAdvice(hosted));
      const [key] = Object.keys(credentialOf(hosted, settings));
      if (key || hosted.keys.length === 0) return ok(label, key ? `${path}, with ${key}` : path);
      return warning(label, `${path} has no key.`, signInAdvice({ name, hosted }));
    });
}
