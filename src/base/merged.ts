/**
 * `{ ...base, ...more }` for the code that every step runs. When a key that is new follows a spread, Node 20 makes a
 * hidden class for that one object, which takes ten times as long and slows all code that reads it.
 */
export function merged<Base extends object, More extends object>(base: Base | undefined, more: More): Base & More {
  return Object.assign({}, base, more);
}
