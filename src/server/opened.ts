import { OwnerName } from "../api/admin.js";
import type { AnyAgent } from "../api/agent-definition.js";
import type { LocalRuntime } from "../api/local-admin.js";
import { PerdureError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { validate } from "../base/validate.js";
import { createLogger, type Logger } from "../gateway/log.js";
import { OPENED, type Opened } from "../runtime/library/opened.js";
import { ADMIN } from "../session/format/state.js";

export interface Served extends Pick<Opened, "settings"> {
  runtime: LocalRuntime;
  logger: Logger;
}

/** New sessions get `agent`, and only the admin may choose another. */
function offeringOnly(host: LocalRuntime, agent: string): LocalRuntime {
  return {
    admin: (owner) => host.admin(owner),
    sessions(owner) {
      const sessions = host.sessions(owner);
      return {
        ...sessions,
        async agents() {
          const all = await sessions.agents();
          const others = owner === ADMIN ? all.filter(({ name }) => name !== agent) : [];
          return [...all.filter(({ name }) => name === agent), ...others];
        },
        async create(options = {}) {
          if (owner !== ADMIN && (options.agent ?? agent) !== agent)
            throw new PerdureError("forbidden", `The only agent here is ${agent}.`);
          return sessions.create({ ...options, agent: options.agent ?? agent });
        },
      };
    },
  };
}

export function nameOf(agent: AnyAgent | string | undefined): string | undefined {
  return typeof agent === "object" ? agent.name : agent;
}

/** What a surface gets of a library's runtime. Of its log, only warnings and errors are passed on. */
export function served(runtime: object, agent: string | undefined): Served {
  const opened: Opened | undefined = Reflect.get(Object(runtime), OPENED);
  if (!opened) throw new PerdureError("invalid", "The first argument must be what `await openRuntime()` gave.");
  const { host, settings, agents, warn } = opened;
  if (agent !== undefined && !agents.includes(agent)) {
    const advice = `Give it to openRuntime in agents, which now are: ${agents.join(", ") || "none"}.`;
    throw new PerdureError("invalid", `The runtime has no agent named "${oneLine(agent, 64)}". ${advice}`);
  }
  const logger = createLogger({ ...settings, logLevel: "warn" }, (line) => {
    const { msg, error } = JSON.parse(line);
    warn(error ? `${msg} ${error}` : msg);
  });
  return { runtime: agent === undefined ? host : offeringOnly(host, agent), settings, logger };
}

/** Checks what an app's own function, named `by`, says of a caller. Null for nobody. */
export function ownerFrom(given: unknown, by: string): string | null {
  if (given === null || given === undefined || given === false || given === "") return null;
  if (given === ADMIN) {
    const advice = "Give names a prefix, such as user:admin.";
    throw new PerdureError("forbidden", `The owner "${ADMIN}" is reserved, and ${by} can't give it. ${advice}`);
  }
  return validate(OwnerName, given, `owner from ${by}`);
}
