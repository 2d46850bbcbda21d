/** What a wait for a session in another process is told. */
export function holderOf({ id, name }: { id: string; name: string | null }, heldBy: string): string {
  return `${heldBy}, which holds the session ${name ?? id}. If it is suspended, resume it or end it`;
}
