import { describe, test } from "vitest";
import { gate, testGateway } from "../support/gateway.js";
import { eventStream } from "../support/provider-wire.js";
import { type Answer, type Seen, strictProvider } from "../support/strict-provider.js";
import { button, log, named, noChromium, PIXEL, say, sees, signedIn } from "./browser.js";
import { checkInSweep } from "./looks.js";

describe.skipIf(noChromium)("the page tells the truth about a provider", () => {
  test.each(["anthropic/claude-sonnet-4-5", "openai/gpt-5.4-mini", "google/gemini-2.5-flash"])(
    "%s streams, refuses a key and an image, and asks for a long wait",
    async (model) => {
      let answer: (seen: Seen) => Answer;
      const provider = await strictProvider((seen) => answer(seen));
      const gateway = await testGateway({ noModel: true, settings: provider.settings });
      const page = await signedIn(gateway, { session: (await gateway.client.create({ model })).id });

      const rest = gate();
      answer =
        ({ protocol }) =>
        async (response) => {
          const whole = eventStream(protocol, { text: "Early words." });
          const cut = whole.indexOf("\n\n", whole.indexOf("Early words")) + 2;
          response.write(whole.slice(0, cut));
          await rest.opened;
          response.end(whole.slice(cut));
        };
      await say(page, "Stream");
      await sees(log(page).locator("[aria-busy]"), "Early words");
      rest.open();
      await sees(page.getByRole("banner").or(page.locator(".top-bar")), "Ready");

      answer = () => ({ status: 401, error: { message: "Incorrect API key" } });
      await say(page, "Again");
      await sees(log(page), /_API_KEY/);
      if (model.startsWith("openai")) await page.reload();
      await button(page, "Retry").waitFor();
      if (model.startsWith("openai")) await checkInSweep(page, "failed", { phone: true });
      answer = () => ({ text: "Recovered" });
      await button(page, "Retry").click();
      await sees(log(page), "Recovered");

      answer = ({ raw }) =>
        raw.includes(PIXEL) ? { status: 400, error: { message: "Could not process image" } } : { text: "No picture" };
      await page
        .locator("input[type=file]")
        .setInputFiles({ name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") });
      await say(page, "Look");
      await sees(log(page), "The model was not given this");

      answer = () => ({ status: 429, error: { message: "Slow down" }, headers: { "retry-after": "600" } });
      await say(page, "More");
      await sees(log(page), /Slow down.*Trying again at/);
      await page.reload();
      await sees(log(page), /Slow down.*Trying again at/);
      await sees(log(page), "choose another model, or stop");
      await sees(log(page), "The model was not given this");
      if (model.startsWith("openai")) await checkInSweep(page, "outage", { phone: true });
    },
  );

  test("a model that says nothing is named, and a PDF that it does not take is marked", async () => {
    const gateway = await testGateway({ script: ({ lastUser }) => (lastUser === "Hang" ? { hang: true } : "Fine") });
    const session = await named(gateway, "silent");
    const pdf = { name: "scan.pdf", mediaType: "application/pdf", data: btoa("%PDF-1.4") };
    await gateway.client.update(session, { model: "offline" });
    await gateway.client.wait(session, {
      input: (await gateway.client.send(session, { text: "Read", attachments: [pdf] })).seq,
    });
    await gateway.client.update(session, { model: "custom/scripted/model" });
    await gateway.client.send(session, { text: "Hang" });
    const page = await signedIn(gateway, { session });
    await sees(log(page).getByRole("listitem").filter({ hasText: "scan.pdf" }), "The model was not given this");
    await page.clock.setFixedTime(Date.now() + 65_000);
    await sees(log(page), /Nothing has come from custom\/scripted\/model for 1m/);
  });
});
