export { type CrashReport, crashTest, type Scenario, type Trial } from "./crash-test.js";
export { type ScriptedModel, type ScriptedReply, type ScriptedRequest, scriptedModel } from "./scripted-model.js";
