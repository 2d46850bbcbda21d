import type { Sessions } from "../api/sessions.js";
import { PerdureError } from "../base/errors.js";
import { tail } from "../base/text.js";
import { quote } from "../workspace/shell/script.js";
import { LIST, PROGRESS } from "./files.js";
import type { ProjectState } from "./state.js";

export interface Change {
  path: string;
  status: "added" | "deleted" | "modified";
  /** It lost no line, and is still the same kind of file. */
  onlyGrew: boolean;
}

export interface Staged {
  tree: string;
  changes: Change[];
}

export interface RepositoryState {
  /** Empty when HEAD is detached. */
  branch: string;
  head: string | null;
  dirty: string[];
  /** All of `dirty` is flagged in the index, so that `git status` shows nothing. */
  hidesChanges: boolean;
  tracksList: boolean;
  origin: string;
}

export const SET_ASIDE = "refs/perdure/set-aside";
const TIMEOUT_MS = 600_000;

/** Results are lines of `@name base64`, so that neither git's warnings nor a file's name can pass for one. */
export const PRELUDE = `set -eo pipefail
export GIT_NO_REPLACE_OBJECTS=1 GIT_LITERAL_PATHSPECS=1
if [[ -d .git ]]; then GIT_FOLDER=.git; else GIT_FOLDER=$(git rev-parse --git-dir 2>/dev/null || true); fi
IGNORED=$GIT_FOLDER/perdure-ignored
g() { git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.fsync=committed "$@"; }
say() { local text; text=$(base64); printf '\\n@%s %s\\n' "$1" "\${text//$'\\n'/}"; }
recent() { g log -n 15 --no-show-signature --format='%h %s' | say log; }
identify() {
  g var GIT_COMMITTER_IDENT >/dev/null 2>&1 ||
    export GIT_{AUTHOR,COMMITTER}_NAME=Perdure GIT_{AUTHOR,COMMITTER}_EMAIL=perdure@localhost
}`;

/**
 * An agent may have committed, switched branch or flagged files in the index, so only the files themselves count.
 * A repository that a generator left in a new folder would hide that folder's files.
 * A rewritten .gitignore must not expose a person's ignored files, such as .env, to a commit or a clean-up.
 */
const FUNCTIONS = `
keep_ignored() {
  local source path
  [[ -s $IGNORED ]] || return 0
  while IFS= read -r -d '' source && read -r -d '' && read -r -d '' && IFS= read -r -d '' path; do
    [[ ! $source && ( -e $path || -L $path ) ]] || continue
    [[ ! -s .gitignore || ! $(tail -c 1 .gitignore) ]] || echo >>.gitignore
    path=$(printf %s/ "\${path#.}" | sed 's/[][*?\\\\ ]/\\\\&/g'); path=\${path%/}
    printf '%s\\n' "\${path//$'\\n'/?}" >>.gitignore
  done < <(GIT_LITERAL_PATHSPECS=0 g check-ignore --no-index --stdin -z -v -n <"$IGNORED")
}
place() {
  [[ -f .git/HEAD && $(<.git/HEAD) == "ref: $branch" ]] || g symbolic-ref HEAD "$branch"
  if [[ $1 ]]; then g update-ref -m perdure "$branch" "$1"; else g update-ref -d "$branch"; fi
}
stage() {
  place "$good"
  rm -rf .perdure-*.tmp .git/{MERGE,CHERRY_PICK,REVERT}_HEAD .git/{MERGE_MSG,rebase-merge,rebase-apply,sequencer}
  g read-tree "$base"
  keep_ignored
  while IFS= read -r -d '' path; do
    [[ $path != */ ]] || mv -- "$path.git" "$(mktemp -d "$(g rev-parse --git-dir)/perdure-nested.XXXXXX")"
  done < <(g ls-files -z --others --exclude-standard)
  g add -A
  tree=$(g write-tree)
}
set_aside() {
  stage
  if [[ $tree != $(g rev-parse "$3^{tree}") ]]; then
    identify
    local earlier commit
    earlier=$(g rev-parse -q --verify "$1" || true)
    commit=$(printf %s "$2" | g commit-tree "$tree" \${good:+-p "$good"} \${earlier:+-p "$earlier"})
    g update-ref "$1" "$commit"
    echo yes | say kept
  fi
  g read-tree "$3"
  g update-index -q --refresh || true
  g checkout-index -a -f -u
  g clean -fdq
}
base=\${good:-$(g mktree </dev/null)}`;

const CHANGES = `echo "$tree" | say tree
g diff-tree -r -z --no-renames --raw --numstat "$base" "$tree" | say changes`;

/** From `--raw --numstat -z`: a pair of fields for each file, then one field for each. */
function changesIn(output: string): Change[] {
  const fields = output.split("\0").slice(0, -1);
  const count = fields.length / 3;
  return Array.from({ length: count }, (_, at) => {
    const letter = fields[at * 2]?.at(-1);
    const status = letter === "A" ? "added" : letter === "D" ? "deleted" : "modified";
    const onlyGrew = letter === "M" && fields[count * 2 + at]?.split("\t")[1] === "0";
    return { path: fields[at * 2 + 1] ?? "", status, onlyGrew };
  });
}

function each(paths: readonly string[]): string {
  return `printf '%s\\0' ${paths.map(quote).join(" ")}`;
}

/** Git on a project's repository. An agent can write to that, so git runs only in a session's sandbox. */
export class Git {
  /** The latest commits, one a line, as of the last look or commit. */
  log = "";

  constructor(
    private readonly sessions: Sessions,
    readonly session: string,
    /** The branch, and the last good commit, at which it should point. */
    private readonly anchor: Pick<ProjectState, "branch" | "good">,
  ) {}

  async state(): Promise<RepositoryState> {
    const said = await this.#run(`(g symbolic-ref -q HEAD || true) | say branch
      if head=$(g rev-parse -q --verify HEAD); then echo "$head" | say head; recent; fi
      g ls-files -- ${LIST} | say list
      g --no-optional-locks status --porcelain -z --no-renames --untracked-files=all | say dirty
      if [[ $head && $(g ls-files -v | grep '^[a-zS]') ]]; then
        (export GIT_INDEX_FILE=$GIT_FOLDER/perdure-index; rm -f "$GIT_INDEX_FILE"{,.lock}; g read-tree HEAD
          g -c core.sparseCheckout=false status --porcelain -z --no-renames --untracked-files=no; rm "$GIT_INDEX_FILE") | say unflagged
      fi
      (g config remote.origin.url || true) | say origin`);
    const pathsIn = (name: string): string[] =>
      said(name)
        .split("\0")
        .filter(Boolean)
        .map((line) => line.slice(3));
    const shown = pathsIn("dirty");
    const dirty = [...new Set([...shown, ...pathsIn("unflagged")])];
    return {
      branch: said("branch"),
      head: said("head") || null,
      dirty,
      hidesChanges: shown.length === 0 && dirty.length > 0,
      tracksList: said("list") !== "",
      origin: said("origin"),
    };
  }

  /** What git ignores now stays ignored, whatever becomes of the rules. */
  async noteIgnored(): Promise<void> {
    await this.#run(`g --no-optional-locks status --porcelain -z --no-renames --untracked-files=normal --ignored=matching |
      while IFS= read -r -d '' line; do [[ $line != '!! '* ]] || printf './%s\\0' "\${line:3}"; done >"$IGNORED"`);
  }

  async create(): Promise<void> {
    await this.#run("rm -f .git/HEAD.lock .git/config.lock; g init -q");
  }

  /** Removes git's lock files. Only for after a kill, when the git that made them is gone. */
  async dropLocks(): Promise<void> {
    await this.#run(`cd "$(g rev-parse --git-dir)"; rm -f ./*.lock; find refs -name '*.lock' -delete`);
  }

  /** Puts the branch back at the good commit, undoes `undo`, and says how the files differ from that commit. */
  async stage(undo: readonly Change[] = []): Promise<Staged> {
    const paths = (added: boolean): string[] =>
      undo.filter(({ status }) => (status === "added") === added).map(({ path }) => path);
    const [added, changed] = [paths(true), paths(false)];
    const said = await this.#anchored(
      added.length > 0 ? `${each(added)} | xargs -0 rm -rf --` : "",
      changed.length > 0 ? `${each(changed)} | g checkout -q "$base" --pathspec-from-file=- --pathspec-file-nul` : "",
      "stage",
      CHANGES,
    );
    return { tree: said("tree"), changes: changesIn(said("changes")) };
  }

  /** How `paths` in `tree` differ from the good commit, as text that no attribute or setting can hide. */
  async diff(tree: string, paths: readonly string[]): Promise<string> {
    if (paths.length === 0) return "";
    const said = await this.#anchored(
      `g diff-tree -r -U20 --text --no-ext-diff --no-textconv "$base" ${quote(tree)} -- ${paths.map(quote).join(" ")} | say diff`,
    );
    return said("diff");
  }

  /** Makes the files those of `tree`, or of the good commit. What differed is kept on `ref`, and then it returns true. */
  async setAside(ref: string, message: string, tree?: string): Promise<boolean> {
    const said = await this.#anchored(`set_aside ${quote(ref)} ${quote(message)} ${tree ? quote(tree) : '"$base"'}`);
    return said("kept") !== "";
  }

  /**
   * Commits `tree` with the list as it is on disk and `entry` added to the progress file, and leaves nothing else.
   * It always builds on the good commit, so doing it again makes no second commit.
   */
  async commit(tree: string, message: string, entry: string): Promise<string> {
    const said = await this.#anchored(`identify; g read-tree ${quote(tree)}; rm -rf ${PROGRESS}
      { g cat-file blob ${quote(`${tree}:${PROGRESS}`)} 2>/dev/null || echo '# Progress'; printf %s ${quote(entry)}; } >${PROGRESS}
      g add -f -- ${LIST} ${PROGRESS}
      tree=$(g write-tree)
      good=$(printf %s ${quote(message)} | g commit-tree "$tree" \${good:+-p "$good"}); base=$good
      place "$good"
      [[ -z $(g status --porcelain --untracked-files=normal) ]] || set_aside ${SET_ASIDE} 'Left behind by checks' "$good"
      echo "$good" | say commit; recent`);
    return said("commit");
  }

  /** The commit that follows the good one on the branch, if its message holds `text`. */
  async successorWith(text: string): Promise<string | undefined> {
    const said =
      await this.#anchored(`next=$(g rev-list --first-parent "$branch" \${good:+"^$good"} -- 2>/dev/null | tail -n 1 || true)
      if [[ $next && $(g cat-file commit "$next") == *${quote(text)}* ]]; then echo "$next" | say next; fi`);
    return said("next") || undefined;
  }

  /** Reverts in the files only. The list and the progress file have moved on since, and stay as they are. */
  async revert(commits: readonly string[]): Promise<void> {
    const said = await this.#anchored(`identify; for commit in ${commits.map(quote).join(" ")}; do
        g merge-base --is-ancestor "$commit" "$good" || { echo "$commit is not on this branch." >&2; exit 1; }
        g revert --no-commit "$commit" >/dev/null || [[ $(g ls-files --unmerged) ]]
        g checkout -q "$good" -- ${LIST} ${PROGRESS}
        if [[ $(g ls-files --unmerged) ]]; then g diff --name-only -z --diff-filter=U | say conflicts; break; fi
      done`);
    const conflicts = said("conflicts").split("\0").filter(Boolean).join(", ");
    const why = `later commits conflict with the revert in: ${conflicts}`;
    if (conflicts) throw new PerdureError("conflict", `Nothing was changed, because ${why}`);
  }

  #anchored(...lines: string[]): Promise<(name: string) => string> {
    const { branch, good } = this.anchor;
    return this.#run([`branch=${quote(branch)} good=${quote(good ?? "")}`, FUNCTIONS, ...lines].join("\n"));
  }

  async #run(script: string): Promise<(name: string) => string> {
    const request = { command: `${PRELUDE}\n${script}`, pristine: true, quiet: true, timeoutMs: TIMEOUT_MS };
    const { exitCode, output, notes } = await this.sessions.exec(this.session, request);
    const result = /^@(\w+) ([\w+/=]*)$/gm;
    if (exitCode !== 0) {
      const why = [tail(output.replace(result, "").trim(), 2000), ...notes].join("\n");
      throw new PerdureError("failed", `git failed in the project's repository: ${why}`);
    }
    const values = new Map([...output.matchAll(result)].map(([, name, value]) => [name, value]));
    const said = (name: string): string =>
      Buffer.from(values.get(name) ?? "", "base64")
        .toString()
        .replace(/\n$/, "");
    if (values.has("log")) this.log = said("log");
    return said;
  }
}

/** Where a web host shows a commit of this remote, up to the commit's id. It never holds the remote's credentials. */
export function commitsUrlOf(origin: string): string | null {
  const address = origin.replace(/^(?:[^@/]+@)?([\w.-]+):(?!\/\/)/, "ssh://$1/");
  if (!URL.canParse(address)) return null;
  const { protocol, host, hostname, pathname } = new URL(address);
  if (!["https:", "ssh:"].includes(protocol) || !hostname.includes(".")) return null;
  const page = hostname === "bitbucket.org" ? "commits" : "commit";
  return `https://${protocol === "ssh:" ? hostname : host}${pathname.replace(/(\.git)?\/?$/, "")}/${page}/`;
}
