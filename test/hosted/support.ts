import { fileURLToPath } from "node:url";

export const AGENT_FOLDER = fileURLToPath(new URL("agent", import.meta.url));
export const SMALL = { command: process.execPath, args: [`${AGENT_FOLDER}/small-agent.mjs`], state: [".small"] };
