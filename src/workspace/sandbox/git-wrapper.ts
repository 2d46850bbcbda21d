/**
 * The `git` of a sandbox. Git replaces its settings file, which a read-only mount forbids. So a command that may write
 * settings gets a copy of the file, in a folder of links that stands in for the repository's common one, and
 * `SettingsWriter` is asked to make the changes. This is a convenience and no guard: the mount is that.
 *
 * It follows lines that set `git`, `common`, `inbox` and `root`.
 */
export const GIT_WRAPPER = `
options=()
while [[ $1 == -* ]]; do
  case $1 in -C | -c | --git-dir | --work-tree | --namespace | --config-env) options+=("$1"); shift ;; esac
  (($#)) || break
  options+=("$1"); shift
done
git=("$git" "\${options[@]}")
words=("$@")
case $1 in
  '' | add | cat-file | commit | diff | log | ls-files | rev-parse | show | status) exec "\${git[@]}" "$@" ;;
  branch | checkout | config | fetch | pull | push | remote | switch | worktree) ;;
  *) read -ra words <<<"$("\${git[@]}" config --get "alias.$1" 2>/dev/null)"; words+=("\${@:2}") ;;
esac
case "\${words[*]} " in
  'branch '* | 'checkout '* | 'config '* | 'push '* | 'remote '* | 'switch '* | 'worktree add '*) ;;
  'fetch '*--set-upstream* | 'pull '*--set-upstream*) ;;
  *) exec "\${git[@]}" "$@" ;;
esac
{ read -r found; read -r own; read -r hooks; } < <("\${git[@]}" rev-parse --path-format=absolute --git-common-dir --git-dir --git-path hooks 2>/dev/null)
[[ $found -ef $common && -w $inbox && -z $GIT_COMMON_DIR ]] || exec "\${git[@]}" "$@"

refuse() { echo "fatal: $*" >&2; exit 128; }

if [[ $words == worktree ]]; then
  for ((at = 2; at < \${#words[@]}; at++)); do
    case \${words[at]} in -b | -B | --reason) ((at++)) ;; -*) ;; *) given=\${words[at]}; break ;; esac
  done
  place=$given
  [[ $given == /* ]] || place=$("\${git[@]}" rev-parse --show-toplevel)/$("\${git[@]}" rev-parse --show-prefix)$given
  place=$(realpath -m -- "$place" 2>/dev/null)
  [[ ! -d $common/worktrees || -w $common/worktrees ]] && [[ $own -ef $common ]] ||
    refuse "the sandbox can't add a work tree from a linked one."
  [[ -z $place || -z $given || $place == "$root"/* ]] ||
    [[ $given == "$TMPDIR"/* && (\${place%/*} == "$TMPDIR" || $root != "\${place%/*}"/*) ]] ||
    refuse "$given would exist only in the sandbox. Add the work tree under $root, or under $TMPDIR until the session sleeps."
fi

draft=$(mktemp -d "\${TMPDIR:-/tmp}/git.XXXXXXXX") || exit
request=$inbox/\${draft##*.}
trap 'rm -rf "$draft" "$request".*' EXIT
[[ $words != worktree ]] || mkdir -p "$common/worktrees"
ln -s "$common"/{HEAD,objects,refs,reftable,packed-refs,logs,info,shallow,worktrees,modules,rr-cache,lfs,git-crypt} "$draft"
cp "$common/config" "$draft/before" && cp "$draft/before" "$draft/config" || exit

# A hook may run tests that make repositories, so it must not inherit the stand-in.
for hook in post-checkout post-merge post-rewrite pre-merge-commit pre-push pre-rebase reference-transaction; do
  [[ -x $hooks/$hook && $words != config ]] || continue
  [[ -d $draft/hooks ]] || { mkdir "$draft/hooks"; git+=(-c "core.hooksPath=$draft/hooks"); }
  cat >"$draft/hooks/$hook" <<HOOK
#!$BASH
unset GIT_COMMON_DIR
rest=\\\${GIT_CONFIG_PARAMETERS%"'core.hooksPath'='$draft/hooks'"}
GIT_CONFIG_PARAMETERS=\\\${rest% } exec $(printf %q "$hooks/$hook") "\\$@"
HOOK
  chmod +x "$draft/hooks/$hook"
done

GIT_COMMON_DIR=$draft "\${git[@]}" "$@"
status=$?

# Renaming the current branch replaces the link to HEAD, and a new work tree points at the stand-in.
[[ -L $draft/HEAD ]] || { read -r _ branch <"$draft/HEAD" && "$git" --git-dir="$common" symbolic-ref HEAD "$branch"; }
[[ $words != worktree ]] || for entry in "$common"/worktrees/*; do
  { read -r file <"$entry/gitdir" && read -r line <"$file"; } 2>/dev/null || continue
  [[ $line != *"/\${draft##*/}/"* ]] || echo "gitdir: $entry" >"$file"
done

[[ $(<"$draft/config") != "$(<"$draft/before")" ]] || exit $status
cp "$draft/before" "$request.before" && cp "$draft/config" "$request.after" && : >"$request.ask" || exit
for ((tries = 0; tries < 3000; tries++)); do [[ -e $request.answer ]] && break; sleep 0.01; done
[[ -e $request.answer ]] || refuse "the repository's settings were not written in time."
[[ ! -s $request.answer ]] ||
  refuse "the repository's settings are protected, and were not changed: $(<"$request.answer"). For one command, use git -c NAME=VALUE."
exit $status
`;
