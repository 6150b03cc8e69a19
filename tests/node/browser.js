import assert from "node:assert/strict";
import { after } from "node:test";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.env.RIDGELINE_CHROMIUM ?? "/usr/bin/chromium" });
after(() => browser.close());

/** A page that fails its test on any error, dialog or network request. */
export async function newPage(context, colorScheme = "light") {
  const page = await browser.newPage({ colorScheme, viewport: { width: 1100, height: 900 } });
  const faults = [];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("request", (request) => /^(file|data):/.test(request.url()) || faults.push(request.url()));
  context.after(() => assert.deepEqual(faults, []));
  return page;
}
