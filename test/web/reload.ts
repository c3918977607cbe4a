import { expect } from 'vitest';

/**
 * Reloads as soon as the page would not ask the user to stay. It asks while it still saves a draft or an unsent message,
 * which takes long on a busy disk. Puppeteer would leave that question open, and Playwright would leave the page anyway.
 */
export async function reloadWhenSaved(page) {
  const mayLeave = () => page.evaluate(() => dispatchEvent(new Event('beforeunload', { cancelable: true })));
  await expect.poll(mayLeave).toBe(true);
  await page.reload();
}
