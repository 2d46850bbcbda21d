import { quote } from "../workspace/shell/script.js";
import { LOCAL_FILES } from "./files.js";
import { PRELUDE } from "./git.js";

// Shell scripts for a session's clean clone. It is outside the directory, since tools look for packages in parent folders.

/** Sets `$clone`, and defines `remove`, which copes with the read-only folders that some installers make. */
function locate(session: string): string {
  return `clone=\${TMPDIR:-/tmp}/perdure-check-${session}/\${PWD##*/}
remove() { rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf "$1"; }; }`;
}

/** The repository writes the files, since a clone lacks its filters and keys, and its submodules' objects. */
const UNPACK = `unpack() {
  GIT_INDEX_FILE=$3 g -c core.sparseCheckout=false -c core.splitIndex=false --work-tree="$2" read-tree --no-recurse-submodules --reset -u "$1"
  [[ -e $2/.gitmodules ]] || return 0
  while read -r -d '' mode _ commit path; do
    [[ $mode != 160000 || ! -e $path/.git ]] || (cd "./$path"; unpack "$commit" "$2/$path" "$clone/.git/index-$commit")
  done < <(g ls-tree -r -z "$1")
}`;

const COPY_LOCAL_FILES = `[[ ! -f $clone/${LOCAL_FILES} ]] || while read -r path || [[ $path ]]; do
  path=\${path%$'\\r'}; path=\${path#/}
  [[ ! -e $path ]] || g ls-files -z --others -- "$path" | tar -chf - --null -T - | tar -xf - -C "$clone"
done <"$clone/${LOCAL_FILES}"`;

/** Goes to the clone. With `tree`, it is first made anew, from those files and the ones that a person has named. */
export function enterClone(session: string, tree?: string): string {
  if (tree === undefined) return `${locate(session)}\ncd "$clone" || exit`;
  const make = `${PRELUDE}\n${locate(session)}\n${UNPACK}
    remove "$clone"; mkdir -p -m 700 "\${clone%/*}"
    g clone -q --shared --no-checkout --template= . "$clone"
    unpack ${quote(tree)} "$clone" "$clone/.git/index"
    ${COPY_LOCAL_FILES}`;
  return `"$BASH" -c ${quote(make)} || exit\n${enterClone(session)}`;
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
