// The page in daily use.

import assert from "node:assert/strict";
import { test } from "node:test";

import { box, idle, log, press, see, send, visit } from "./browser.js";
import { call, say } from "./model.js";
import { startStack } from "./stack.js";

test("two users see and reach nothing of each other's", async (t) => {
  const { url, model } = await startStack(t);
  model.script.push(call("desk__transfer", { to: "savings", amount: 1 }), say("Hello, second."), say("Sent."));
  const first = await visit(t, url);
  await send(first, "A private matter");
  await see(first, "Approve this call?");

  const second = await visit(t, first.url()); // the same thread id
  await see(second, "What can I do for you?");
  await send(second, "Hello");
  await see(second, "Hello, second.");
  assert.doesNotMatch(model.heard() + (await second.locator("body").innerText()), /private/);
  await press(second, "Delete Hello");
  await press(second, "Delete");
  await see(second, "What can I do for you?");

  await press(first, "Approve");
  await see(first, "Sent 1 to savings");
  assert.doesNotMatch(await first.locator("body").innerText(), /Hello/);
});

test("markup from a user, a model, a tool and a form stays text", async (t) => {
  const { url, model, desk } = await startStack(t);
  const markup = '<img src="/marked" onerror="document.title=1"><b class="marked">bold</b>';
  model.script.push(
    { reasoning: markup, text: `${markup}\n\n![cat](${desk}/open/cat.png) [link](javascript:void(0)) *end*`, ...call("desk__echo", { text: markup }) },
    call("desk__transfer", { to: markup, amount: 1 }),
    call("desk__ask", { text: markup }));
  const page = await visit(t, url);
  const allText = async (...places) => {
    for (const place of places) assert.ok((await page.locator(place).first().textContent()).includes(markup), place);
    assert.equal(await page.locator('.marked, [onerror], .log img, a[href^="javascript"]').count(), 0);
  };
  await send(page, markup);
  await see(page, "Approve this call?");
  await log(page).locator("em").waitFor();
  await allText(".user", ".reasoning", ".markdown", ".tool-preview", ".tool-body", ".question dd");
  await press(page, "Approve");
  await see(page, "A server asks you");
  await see(page.getByRole("navigation"), "<img src=");
  await allText(".question fieldset > p", ".question label", ".question small", ".question select");
});

test("attachments reach the model, and come back after a reload", async (t) => {
  const { url, model } = await startStack(t);
  model.script.push(say("I see them."));
  const page = await visit(t, url);
  const attach = (name, mimeType, buffer) => page.locator("#files").setInputFiles({ name, mimeType, buffer });
  await attach("program.bin", "application/octet-stream", Buffer.from([0, 159, 146, 150]));
  await page.getByRole("button", { name: "Remove program.bin" }).waitFor();
  await box(page).fill("Look");
  await box(page).press("Enter");
  await see(page, '"program.bin" is not an image');
  await press(page, "Remove program.bin");

  await attach("screen.png", "image/png", await page.screenshot({ clip: { x: 0, y: 0, width: 40, height: 30 } }));
  await page.getByRole("button", { name: "Remove screen.png" }).waitFor();
  await attach("notes.txt", "text/plain", Buffer.from("\ufeffcafé at nine", "utf16le"));
  await page.getByRole("button", { name: "Remove notes.txt" }).waitFor();
  await send(page, "Look");
  await see(page, "I see them.");
  assert.match(model.heard(), /data:image\/png;base64.*café at nine/);
  assert.equal(await page.locator("#attachments li").count(), 0);
  await page.reload();
  await see(log(page), "notes.txt");
  assert.equal(await log(page).getByRole("img").evaluate((img) => img.decode().then(() => img.naturalWidth)), 40);
});

test("threads are made, switched and renamed on a phone, by keyboard", async (t) => {
  const { url, model } = await startStack(t);
  model.script.push(say(`First answer\n\n\`\`\`\n${"wide ".repeat(80)}\n\`\`\``), say("Second answer"));
  const page = await visit(t, url, { viewport: { width: 360, height: 640 }, colorScheme: "dark" });
  const activate = async (name) => {
    const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.innerText);
    for (let presses = 0; (await focused()) !== name; presses++) {
      assert.ok(presses < 30, `Tab never reaches ${name}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  await page.keyboard.type("First topic\n");
  await log(page).locator("pre").waitFor();
  await idle(page);
  assert.ok(await page.evaluate(() => [document.body, document.getElementById("scroller")].every((e) => e.scrollWidth <= 360)));
  await activate("Show the chats");
  await activate("New chat");
  await see(page, "What can I do for you?");
  await page.keyboard.type("Second topic\n");
  await see(page.getByRole("heading"), "Second topic");
  await see(page, "Second answer");
  await activate("Show the chats");
  await activate("First topic");
  await see(page, "First answer");
  await activate("Show the chats");
  await activate("Rename First topic");
  await page.getByLabel("Title").fill("Renamed");
  await page.keyboard.press("Enter");
  await see(page.getByRole("navigation"), "Renamed");

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.notEqual(await background(), "rgb(255, 255, 255)");
  await activate("Switch between light and dark");
  assert.equal(await background(), "rgb(255, 255, 255)");
});
