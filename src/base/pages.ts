/** Every page of a list, each read from the `next` of the one before. */
export async function allPages<Cursor, Page extends { next: Cursor | null }>(
  read: (cursor?: Cursor) => Promise<Page>,
): Promise<Page[]> {
  let page = await read();
  const pages = [page];
  while (page.next !== null) {
    page = await read(page.next);
    pages.push(page);
  }
  return pages;
}
