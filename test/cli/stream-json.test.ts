import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, inTurn, scriptedCli } from "./support.js";

test("--stream-json prints the stream and then the result, and a terminal's run says what it can't do", async () => {
  const command = "echo $((6 * 7)); until [ -e go ]; do sleep 0.05; done";
  const cli = await scriptedCli(
    inTurn(call("shell", { command }), call("schedule", { prompt: "Ring", at: "1h" }), "Done."),
    { PERDURE_APPROVE: "auto" },
  );
  const { output, ended } = cli.start(["run", "--stream-json", "Go"]);
  await expect.poll(() => output.stdout).toMatch(/"type":"progress".*"output":"42"/);
  writeFileSync(join(cli.cwd, "go"), "");
  const { code, stdout } = await ended;
  const items = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const result = items.at(-1);
  expect([code, result]).toMatchObject([0, { type: "result", text: "Done.", outcome: "completed" }]);
  expect(items.flatMap(({ seq }) => seq ?? [])).toEqual(Array.from({ length: result.head - 1 }, (_, at) => at + 2));

  expect(items).toContainEqual(
    expect.objectContaining({ audience: "people", text: expect.stringContaining("perdure serve") }),
  );
  expect(cli.provider.requests[2]!.results[0]).toContain("only while a gateway runs");
  expect(cli.provider.requests[0]!.raw).not.toContain("send_file");

  const failed = await cli.run(["run", "--stream-json", "-s", "absent", "Go"]);
  expect([failed.code, JSON.parse(failed.stdout)]).toMatchObject([2, { type: "error", error: { code: "not_found" } }]);
});
