/** Claude Code's settings for a project: the shared file, and a person's own. */
export const SETTINGS_FILES: readonly string[] = [".claude/settings.json", ".claude/settings.local.json"];
