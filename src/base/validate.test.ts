import { expect, test } from "vitest";
import { z } from "zod";
import { parseInput } from "./validate.js";

const Request = z.object({ items: z.array(z.object({ id: z.string() })) });
const faultsIn = (value: unknown) => parseInput(Request, value).error?.issues.length;

test("a large value is given up at its first fault, also when it poses as a schema", () => {
  const items = Array.from({ length: 2000 }, () => ({}));
  expect(faultsIn({ items: items.slice(0, 3) })).toBe(3);
  expect(faultsIn({ items })).toBe(1);
  expect(faultsIn({ items, "~standard": 1 })).toBe(1);
  expect(faultsIn({ items, "~standard": { validate: "function" } })).toBe(1);
});
