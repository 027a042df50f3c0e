// What the page does when something goes wrong.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { chromium } from "playwright-core";

import { box, idle, launchOptions, log, openTab, press, see, send, visit } from "./browser.js";
import { call, say } from "./model.js";
import { startProxy, startStack, until } from "./stack.js";

const never = new Promise(() => {});

test("a failure of the model shows its kind, the text so far, and Retry", async (t) => {
  const { url, model } = await startStack(t);
  model.script.push(
    { text: "Half an answer", error: { code: "rate_limit_exceeded", message: "Rate limit reached for org-private" } },
    { status: 401, error: { code: "invalid_api_key", message: "Incorrect API key" } },
    say("The whole answer"));
  const page = await visit(t, url);
  await send(page, "Hello");
  for (const reloaded of [false, true]) {
    if (reloaded) await page.reload();
    await see(page, "Rate limit reached");
    await see(page, "Half an answer");
    assert.doesNotMatch(await log(page).innerText(), /org-private/);
  }
  await press(page, "Retry");
  await see(page, "Key refused");
  await press(page, "Retry");
  await see(page, "The whole answer");
  await idle(page);
  assert.match(await log(page).innerText(), /^Hello\s+The whole answer$/);
});

test("a hanging model is stopped from another tab", async (t) => {
  const { url, model } = await startStack(t);
  model.script.push(say("Hello."), { text: "Let me think", wait: never }, say("Here again."));
  const first = await visit(t, url);
  await send(first, "Hello");
  await see(first, "Hello.");
  const second = await openTab(t, first.context(), url);
  await see(second, "Hello.");
  await send(first, "Think hard");
  await see(second, "Let me think");
  await press(second, "Stop");
  for (const page of [first, second]) await see(page, "Stopped");
  await until(() => model.open === 0);
  await send(first, "Are you there?");
  for (const page of [first, second]) await see(page, "Here again.");
});

test("a reload shows all that was shown, and the turn goes on", async (t) => {
  const { url, model, atDesk } = await startStack(t);
  const rest = Promise.withResolvers();
  model.script.push(
    { reasoning: "A picture first.", text: "One **moment**.", ...call("desk__picture") },
    call("desk__slow"),
    { text: "The count is ", wait: rest.promise, more: "done." });
  const page = await visit(t, url);
  const sameAfterReload = async () => {
    const before = await log(page).innerHTML();
    await page.reload();
    await until(async () => (await log(page).innerHTML()) === before);
  };
  await send(page, "Count the stock");
  await see(page, "Counting the stock");
  await log(page).locator("strong", { hasText: "moment" }).waitFor();
  assert.match(await log(page).textContent(), /A picture first\./);
  assert.equal(await log(page).getByRole("img").evaluate((img) => img.naturalWidth), 120);
  assert.equal(await page.getByRole("progressbar").evaluate((bar) => bar.position), 0.4);
  await sameAfterReload();
  await atDesk("/release");
  await log(page).locator(".markdown", { hasText: "The count is" }).waitFor();
  await sameAfterReload();
  rest.resolve();
  await see(page, "The count is done.");
  await see(page, "All counted");
  assert.equal(model.requests.length, 3);
});

test("a broken connection is reported and mended, and what was typed is kept", async (t) => {
  const { url, model } = await startStack(t);
  const proxy = await startProxy(t, url);
  const rest = Promise.withResolvers();
  model.script.push({ text: "Before, ", wait: rest.promise, more: "and after." }, say("Got it."));
  const page = await visit(t, proxy.url);
  await send(page, "Hello");
  await see(page, "Before,");
  proxy.route(undefined);
  await see(page, "The connection is lost");
  rest.resolve();
  await box(page).fill("Typed while away");
  await box(page).press("Enter");
  await see(page, "Not sent. The server cannot be reached.");
  proxy.route(url);
  await see(page, "Before, and after.");
  await page.locator("#offline").waitFor({ state: "hidden" });
  assert.equal(await box(page).inputValue(), "Typed while away");
  await box(page).press("Enter");
  await see(page, "Got it.");

  proxy.route(undefined); // now while nothing runs
  await see(page, "The connection is lost");
  proxy.route(url);
  await page.locator("#offline").waitFor({ state: "hidden" });
});

test("a refused message stays in the box, also over a reload", async (t) => {
  const { url, model } = await startStack(t);
  model.script.push({ text: "Working", wait: never });
  const page = await visit(t, url);
  await send(page, "First");
  await see(page, "Working");
  await box(page).fill("Second,\nin two lines");
  await box(page).press("Enter");
  await see(page, "Not sent. The last message is still being answered.");
  assert.equal(await box(page).inputValue(), "Second,\nin two lines");
  await page.reload();
  await see(page, "Working");
  assert.equal(await box(page).inputValue(), "Second,\nin two lines");
  assert.equal(model.requests.length, 1);
});

test("the conversation is there after the browser was closed", async (t) => {
  const { url, model, dir } = await startStack(t);
  model.script.push(say("Noted."));
  for (const first of [true, false]) {
    const context = await chromium.launchPersistentContext(join(dir, "profile"), launchOptions);
    t.after(() => context.close());
    const page = await openTab(t, context, url);
    if (first) await send(page, "Remember this");
    await see(log(page), "Noted.");
    await context.close();
  }
});

test("a turn goes on at a second replica when the first is killed", async (t) => {
  const { url, model, replica, startReplica, atDesk } = await startStack(t);
  const second = await startReplica();
  const proxy = await startProxy(t, url);
  model.script.push(call("desk__slow"), say("I lost track of the count."));
  const page = await visit(t, proxy.url);
  await send(page, "Count the stock");
  await see(page, "Counting the stock");
  await replica.kill();
  proxy.route(second.url);
  await see(page, "I lost track of the count.");
  await see(log(page), "Count the stock");
  assert.match(model.heard(), /may have run/);
  assert.equal(await atDesk("/slow-calls"), "1");
  await idle(page);
  assert.doesNotMatch(await log(page).innerText(), /Running/);
});

test("Markdown that could not be rendered for a broken connection is rendered later", async (t) => {
  const { url, model } = await startStack(t);
  model.script.push(say("It is **so**."));
  const page = await visit(t, url);
  await page.route("**/markdown", (route) => route.abort());
  await send(page, "Is it?");
  await see(page, "It is **so**.");
  await idle(page);
  await page.unrouteAll();
  await log(page).locator("strong", { hasText: "so" }).waitFor();
});
