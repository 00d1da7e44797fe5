import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect } from '@jest/globals';
import { chromium, type Browser, type Locator, type Page } from 'playwright-core';
import { folderWith } from '../support/server-process.js';

const folder = folderWith(['chromium']);
const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 375, height: 740 };

let browser: Browser;
/** CSP violations, script errors, dialogs and requests to other origins. */
const faults: string[] = [];

/** `describe` with a browser. Without Chromium it says what it skips or, if no skip is allowed, throws. */
export function describeInBrowser(name: string, body: () => void): void {
  if (!folder) {
    const reason = `"${name}" needs chromium, which could not be found`;
    if (process.env.TOOLGATE_REQUIRE_SERVERS === '1') {
      throw new Error(`${reason}, and TOOLGATE_REQUIRE_SERVERS=1 allows no skip.`);
    }
    process.stderr.write(`Skipped: ${reason}.\n`);
    return describe.skip(name, body);
  }
  describe(name, () => {
    beforeAll(async () => {
      browser = await chromium.launch({
        executablePath: join(folder, 'chromium'),
        args: ['--disable-gpu', '--disable-quic'],
      });
    });
    afterEach(async () => {
      await Promise.all(browser.contexts().map((context) => context.close()));
      expect(faults.splice(0)).toEqual([]);
    });
    afterAll(() => browser.close());
    body();
  });
}

/** A page in a new profile. The test fails if any page of that profile has a fault. */
export async function openPage(
  url: string,
  cookie?: { name: string; value: string },
): Promise<Page> {
  const { origin } = new URL(url);
  const context = await browser.newContext({ viewport: DESKTOP });
  context.setDefaultTimeout(15_000);
  context.on('weberror', (error) => faults.push(`Error: ${error.error().message}`));
  context.on('dialog', (dialog) => void faults.push(`Dialog: ${dialog.message()}`));
  context.on('request', (request) => {
    if (new URL(request.url()).origin !== origin) faults.push(`Request: ${request.url()}`);
  });
  await context.exposeFunction('reportViolation', (directive) => faults.push(`CSP: ${directive}`));
  await context.addInitScript(
    "addEventListener('securitypolicyviolation', (event) => reportViolation(event.violatedDirective))",
  );
  if (cookie) await context.addCookies([{ ...cookie, url: origin }]);
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** Presses Tab until `target` has the focus. */
export async function tabTo(target: Locator): Promise<void> {
  await target.waitFor();
  for (let presses = 0; presses < 40; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await target.page().keyboard.press('Tab');
  }
  throw new Error(`The keyboard does not reach ${target.toString()}.`);
}

export async function pressByKeyboard(target: Locator): Promise<void> {
  await tabTo(target);
  await target.page().keyboard.press('Enter');
}

/** Checks that the view fits a phone. With TOOLGATE_SCREENSHOTS=<folder>, also takes pictures. */
export async function checkLayout(page: Page, name: string): Promise<void> {
  const shoot = async (variant: string) => {
    const pictures = process.env.TOOLGATE_SCREENSHOTS;
    if (pictures)
      await page.screenshot({ path: join(pictures, `${name}-${variant}.png`), fullPage: true });
  };
  await page.setViewportSize(PHONE);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.width);
  await shoot('phone');
  await page.setViewportSize(DESKTOP);
  await shoot('desktop');
  await page.emulateMedia({ colorScheme: 'dark' });
  await shoot('dark');
  await page.emulateMedia({ colorScheme: 'light' });
}
