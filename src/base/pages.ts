/** Every page of a list, each read from the `next` of the one before. */
export async function allPages<Cursor, Page extends { next: Cursor | null }>(
  read: (cursor?: Cursor) => Promise<Page>,
): Promise<Page[]> {
  const pages = [await read()];
  for (const { next } of pages) if (next !== null) pages.push(await read(next));
  return pages;
}
