import { existsSync, readFileSync } from "node:fs";

const SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
/** How bubblewrap fails when it gets a user namespace with no rights in it. */
const DENIED = /(uid map|RTM_NEWADDR|namespace).*(Permission denied|not permitted)|No permissions to creat/is;

export const APPARMOR_PROBLEM = "AppArmor denies bubblewrap user namespaces, as Ubuntu does by default since 24.04";

export function isAppArmorDenial(complaint: string, switchFile: string = SWITCH): boolean {
  return DENIED.test(complaint) && existsSync(switchFile) && readFileSync(switchFile, "utf8").trim() === "1";
}

export function appArmorFix(program: string): string {
  const profile = `abi <abi/4.0>, profile perdure-bwrap ${program} flags=(unconfined) { userns, }`;
  const file = "/etc/apparmor.d/perdure-bwrap";
  return `Install a profile with \`echo '${profile}' | sudo tee ${file} && sudo apparmor_parser -r ${file}\`.`;
}
