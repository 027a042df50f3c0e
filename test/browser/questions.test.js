// Approvals, forms, links and logins.

import assert from "node:assert/strict";
import { test } from "node:test";

import { idle, log, press, see, send, visit } from "./browser.js";
import { call, say } from "./model.js";
import { published, startStack } from "./stack.js";

test("a call is approved, edited, or declined with a reason", async (t) => {
  const { url, model } = await startStack(t);
  const transfer = call("desk__transfer", '{"to":"savings","amount":9007199254740993}');
  model.script.push(transfer, transfer, transfer, say("As you wish."));
  const page = await visit(t, url);
  const card = page.getByRole("form", { name: "Approve this call?" });
  await send(page, "Move my money");
  await card.waitFor();
  await page.reload();
  await card.waitFor();
  assert.deepEqual(await card.locator("dt, dd").allInnerTexts(), ["to", "savings", "amount", "9007199254740993"]);
  await press(card, "Approve");
  await see(page, "Sent 9007199254740993 to savings");

  await press(card, "Edit");
  await card.getByLabel("amount").fill("five");
  await press(card, "Approve with changes");
  await card.locator(".field:has([aria-invalid=true])", { hasText: "amount" }).getByRole("alert").waitFor();
  await card.getByLabel("amount").fill("5");
  await press(card, "Approve with changes");
  await see(page, "Sent 5 to savings");
  assert.match(await page.locator(".tool-body").nth(1).textContent(), /amount5Result/);

  await press(card, "Decline");
  await card.getByLabel("Reason").fill("Twice is enough");
  await page.keyboard.press("Enter");
  await see(page, "As you wish.");
  assert.match(model.heard(), /Twice is enough/);
  assert.deepEqual(await page.locator(".tool-state").allInnerTexts(), ["Done", "Done", "Not run"]);
});

test("a form shows errors by field, and a link shows its host", async (t) => {
  const { url, model, desk } = await startStack(t);
  model.script.push(call("desk__book"), call("desk__pay"), call("desk__book"), say("Booked."));
  const page = await visit(t, url);
  await send(page, "Book a table");
  await page.getByLabel("Email").fill("nobody");
  await page.getByLabel("A quiet table").check();
  await press(page, "Submit");
  await see(page.locator(".field", { hasText: "Email" }), "Must be an email address.");
  await see(page.locator(".field", { hasText: "Guests" }), "Is required.");
  assert.equal(await page.getByLabel("Email").inputValue(), "nobody");
  await page.getByLabel("Email").fill("guest@example.com");
  await page.getByLabel("Guests").fill("4");
  await press(page, "Submit");
  await see(page, "accept {guest@example.com 4 garden true}");

  const [tab] = await Promise.all([page.context().waitForEvent("page"), page.getByRole("link", { name: `Open ${new URL(desk).host}` }).click()]);
  await tab.waitForURL(`${desk}/open/pay`);
  await tab.close();
  await press(page, "I have finished there");
  await see(page, "payment: accept");

  await page.getByLabel("Email").waitFor();
  await press(page, "Decline");
  await see(page, "Booked.");
  assert.match(model.heard(), /decline/);
});

test("a form of a published server from before 2026-07-28 is answered after a reload", async (t) => {
  const { url, model } = await startStack(t, { servers: () => ({ everything: published("server-everything", "stdio") }) });
  model.script.push(call("everything__trigger-elicitation-request"), say("Thanks."));
  const page = await visit(t, url);
  await send(page, "Ask me");
  await page.locator(".question").waitFor();
  await page.reload();
  await page.locator(".field:has(.required) input").first().fill("A. Tester");
  await press(page, "Submit");
  await see(page, "Thanks.");
  assert.match(model.heard(), /A\. Tester/);
});

test("a login is made from the page, and again when a turn needs it", async (t) => {
  const { url, model, atDesk } = await startStack(t, { servers: (desk) => ({ crm: { url: `${desk}/crm` } }) });
  model.script.push(call("crm__who"), say("Welcome."), call("crm__who"), say("Welcome back."));
  const page = await visit(t, url.replace("127.0.0.1", "localhost")); // so that the login page is another site
  const logIn = async () => {
    const [tab] = await Promise.all([page.context().waitForEvent("page"), page.getByRole("link", { name: "Open 127.0.0.1" }).click()]);
    await tab.getByRole("link", { name: "Allow" }).click();
    await see(tab, "You are logged in");
    await tab.close();
  };
  await press(page, "Log in to crm");
  await press(page, "Log in");
  await logIn();
  await see(page, "Ready, 1 tool");
  await press(page, "Close");
  await send(page, "Who am I?");
  await see(page, "Welcome.");
  await idle(page);

  await atDesk("/revoke-all");
  await send(page, "And now?");
  await see(page, "Log in to go on");
  await logIn();
  await see(page, "Welcome back.");
  assert.equal(await log(page).locator(".tool-preview", { hasText: "you are a customer" }).count(), 2);

  model.script.push(say("Hello, stranger."));
  const other = await visit(t, url);
  await see(other, "Log in to crm"); // the login was one user's
  await send(other, "Hello");
  await press(other, "Go on without it");
  await see(other, "Hello, stranger.");
});
