import { quote } from "../workspace/shell/script.js";
import { LOCAL_FILES } from "./files.js";
import { PRELUDE } from "./git.js";

// Shell scripts for a session's clean clone. It is outside the directory, since tools look for packages in parent folders.

/** Sets `$clone`, and defines `remove`, which copes with the read-only folders that some installers make. */
function locate(session: string): string {
  return `clone=\${TMPDIR:-/tmp}/perdure-check-${session}/\${PWD##*/}
remove() { rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf "$1"; }; }`;
}

/**
 * The repository writes the files, since a clone lacks its filters and keys. A submodule is a clone too, so that
 * `git submodule update` finds nothing to do. A fork has only its submodules' files, so there they are copied.
 */
const UNPACK = `unpack() {
  g clone -q --shared --no-checkout --template= . "$2"
  GIT_INDEX_FILE=$2/.git/index g -c core.sparseCheckout=false -c core.splitIndex=false --work-tree="$2" read-tree --no-recurse-submodules --reset -u "$1"
  [[ -e $2/.gitmodules ]] || return 0
  while read -r -d '' mode _ commit path; do
    [[ $mode == 160000 ]] || continue
    if [[ -e $path/.git ]]; then
      (cd "./$path"; unpack "$commit" "$2/$path"; g -C "$2/$path" update-ref --no-deref HEAD "$commit")
    elif [[ $is_fork && -d $path ]]; then cp -RP "./$path/." "$2/$path"; fi
  done < <(g ls-tree -r -z "$1")
}`;

const COPY_LOCAL_FILES = `[[ ! -f $clone/${LOCAL_FILES} ]] || while read -r path || [[ $path ]]; do
  path=\${path%$'\\r'}; path=\${path#/}
  [[ ! -e $path ]] || g ls-files -z --others -- "$path" | tar -chf - --null -T - | tar -xf - -C "$clone"
done <"$clone/${LOCAL_FILES}"`;

/** A virtualenv that is active in the directory would answer the checks, and take in the clone's installs. */
const MOVE_TOOLCHAIN = `from=:$PWD/ to=:$clone/
for name in PATH VIRTUAL_ENV CONDA_PREFIX; do
  value=:\${!name}; value=\${value//"$from"/"$to"}
  [[ $value == : ]] || export "$name=\${value#:}"
done`;

/** Makes the clone anew, from `tree` and the files that a person has named. */
export function makeClone(session: string, tree: string, isFork: boolean): string {
  const make = `${PRELUDE}\n${locate(session)}\n${UNPACK}
    is_fork=${isFork ? "yes" : ""}
    remove "$clone"; mkdir -p -m 700 "\${clone%/*}"
    unpack ${quote(tree)} "$clone"
    ${COPY_LOCAL_FILES}`;
  return `"$BASH" -c ${quote(make)} || exit`;
}

export function enterClone(session: string): string {
  return `${locate(session)}\n${MOVE_TOOLCHAIN}\ncd "$clone" || exit`;
}

export function removeClone(session: string): string {
  return `${locate(session)}\nremove "\${clone%/*}"`;
}

/** Prints the paths that the directory has and the clone lacks, or has with other content. Shallow ones come first. */
export function compareWithClone(session: string): string {
  return `${locate(session)}
    LC_ALL=C diff -rq --no-dereference -x .git . "$clone" 2>/dev/null |
      sed -n -e 's|^Only in \\(\\..*\\): |\\1/|p' -e 's|^Files \\(\\./.*\\) and /.* differ$|\\1|p' |
      awk -F/ '{ print NF, $0 }' | sort -n | cut -d/ -f2- | head -n 200`;
}
