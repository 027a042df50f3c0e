// MCP Apps: one that the test steers, and the three published ones.

import assert from "node:assert/strict";
import { test } from "node:test";

import { idle, press, see, send, visit } from "./browser.js";
import { call, say } from "./model.js";
import { published, startStack, until } from "./stack.js";

const appOf = (page) => page.frameLocator(".app iframe").frameLocator("iframe");

async function showApp(t, tool, options) {
  const stack = await startStack(t, options);
  stack.model.script.push(call(tool), say("Here it is."));
  const page = await visit(t, stack.url, { viewport: { width: 1200, height: 1100 } });
  await send(page, "Show it");
  await see(page, "Here it is.");
  await idle(page);
  return { ...stack, page, app: appOf(page) };
}

test("an app's calls pass visibility and approval, and it comes back after a reload", async (t) => {
  const { page, app, model, desk } = await showApp(t, "desk__board", { servers: (url) => ({ desk: { url: `${url}/desk` }, other: { url: `${url}/desk` } }) });
  await see(app, "3 open orders");
  await page.reload();
  await see(app, "3 open orders");
  const ask = (method, params) => app.locator("body").evaluate((_, args) => window.ask(...args), [method, params]);
  const callTool = (name, args = { text: "hello" }) => ask("tools/call", { name, arguments: args });

  assert.equal((await callTool("for_app")).result.content[0].text, "hello");
  assert.doesNotMatch(JSON.stringify(model.requests[0].tools), /for_app/);
  assert.match((await callTool("for_model")).error.message, /not visible to apps/);
  for (const name of ["other:echo", "other__echo"]) assert.match((await callTool(name)).error.message, /unknown tool/);

  for (const [choice, want] of [["Cancel", /did not approve/], ["Approve", /Sent 7 to savings/]]) {
    const reply = callTool("transfer", { to: "savings", amount: 7 });
    await see(page.getByRole("dialog"), "savings");
    await press(page, choice);
    assert.match(JSON.stringify(await reply), want);
  }

  model.script.push(say("The app spoke."), say("I know."));
  const sent = ask("ui/message", { role: "user", content: [{ type: "text", text: "From the app" }] });
  await press(page.getByRole("dialog"), "Send");
  assert.deepEqual((await sent).result, {});
  await see(page, "The app spoke.");
  await idle(page);
  await ask("ui/update-model-context", { structuredContent: { selected: "order 2" } });
  await see(page, "Context from desk:board");
  await send(page, "Which one?");
  await see(page, "I know.");
  assert.match(model.heard(), /From the app.*order 2/);
  assert.match((await ask("ui/open-link", { url: "javascript:void(0)" })).error.message, /Invalid URL/);

  for (let asked = 1; asked <= 4; asked++) { // the fourth time, the person is spared
    const reply = ask("ui/open-link", { url: `${desk}/open/link` });
    if (asked < 4) await press(page, "Close");
    assert.equal((await reply).result.isError, true);
  }
});

test("an app runs on another origin, under the policy that it declared", async (t) => {
  const { page, app, url, desk } = await showApp(t, "desk__board");
  await see(app, "3 open orders");
  assert.notEqual(new URL(await page.locator(".app iframe").getAttribute("src")).origin, url);
  const reach = await app.locator("body").evaluate(async (_, site) => {
    const works = (f) => Promise.resolve().then(f).then(() => true, () => false);
    return {
      declared: await works(() => fetch(`${site}/open/declared`)),
      undeclared: await works(() => fetch(`${site}/open/undeclared`)),
      chat: await works(() => top.document.title),
      proxy: await works(() => parent.document.title),
      cookies: await works(() => document.cookie),
    };
  }, desk);
  assert.deepEqual(reach, { declared: true, undeclared: false, chat: false, proxy: false, cookies: false });
});

const only = (name) => ({ servers: () => ({ app: published(name, "--stdio") }) });

test("server-basic-vanillajs shows its result, and calls its server", async (t) => {
  const { app } = await showApp(t, "app__get-time", only("server-basic-vanillajs"));
  await see(app, /\d{4}-\d\d-\d\dT/);
  const first = await app.locator("#server-time").innerText();
  await press(app, "Get Server Time");
  await until(async () => Date.parse(await app.locator("#server-time").innerText()) > Date.parse(first));
});

test("server-budget-allocator is drawn from its structured result, also after a reload", async (t) => {
  const { page, app } = await showApp(t, "app__get-budget-data", only("server-budget-allocator"));
  await see(app, "Marketing");
  await page.reload();
  await see(app, "Marketing");
  assert.equal(await app.getByRole("slider").count(), 5);
});

test("server-system-monitor polls a tool that the model is not offered", async (t) => {
  const { app, model } = await showApp(t, "app__get-system-info", only("server-system-monitor"));
  await see(app.locator("#memory-percent"), /\d+%/);
  assert.deepEqual(model.requests[0].tools.map((tool) => tool.function.name), ["app__get-system-info"]);
});
