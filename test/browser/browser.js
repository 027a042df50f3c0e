// Drives Chromium, which is $CHROMIUM or the one on PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";

import { chromium } from "playwright-core";

import { PATIENCE_MS } from "./stack.js";

export const launchOptions = {
  executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
};

let browser;
after(async () => (await browser)?.close());

/** Opens the chat as a new user. */
export async function visit(t, url, options) {
  const context = await (await (browser ??= chromium.launch(launchOptions))).newContext(options);
  t.after(() => context.close());
  return openTab(t, context, url);
}

/** Opens a tab. The test fails if its script throws, or if it loads anything from elsewhere. */
export async function openTab(t, context, url) {
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => {
    if (request.frame() === page.mainFrame() && !request.url().startsWith(new URL(url).origin)) faults.push(request.url());
  });
  t.after(() => assert.deepEqual(faults, []));
  await page.goto(url);
  await box(page).click();
  return page;
}

export const box = (page) => page.getByRole("textbox", { name: "Message" });
export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const see = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const log = (page) => page.getByRole("log");

/** Types a message, and waits until the server has taken it. */
export async function send(page, text) {
  await box(page).fill(text);
  await box(page).press("Enter");
  await page.waitForFunction(() => document.getElementById("text").value === "");
}

/** Waits until the turn has ended. */
export const idle = (page) => page.locator("#stop").waitFor({ state: "hidden" });
