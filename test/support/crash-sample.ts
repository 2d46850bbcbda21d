import { crashTest, type Scenario, type Trial } from "../../src/testing/index.js";
import { CHAOS } from "./sizes.js";
import { keepTempInMemory } from "./temp.js";

/** `crashTest` for a long scenario. `npm test` plays it whole and with every fourth crash, and `npm run chaos` with all. */
export function sampledCrashTest(setup: (trial: Trial) => Scenario) {
  keepTempInMemory();
  let trials = 0;
  return crashTest((trial) => (trials++ % 4 === 0 || CHAOS ? setup(trial) : { run() {} }));
}
