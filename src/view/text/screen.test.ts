import { expect, test } from 'vitest';
import { asOnScreen } from './screen.js';

test('a progress bar leaves its last frame, and the lines around it stay', () => {
  const before = 'A line.\n'.repeat(5000);
  const frames = Array.from({ length: 5001 }, (_, done) => `\r\x1b[2K\x1b[32m${done}\x1b[0m of 5000`).join('');
  expect(asOnScreen(`${before}\x1b[?25l${frames}\nDone.`)).toBe(`${before}5000 of 5000\nDone.`);
});

test('a text that draws nothing again is left as it is', () => {
  expect(asOnScreen('a\r\nb\r\n')).toBe('a\r\nb\r\n');
});

test('a cursor that leaves a long row does not make the other rows as long', () => {
  const drawn = `${'\n'.repeat(99)}\x1b[99A${'x'.repeat(15_000)}${'\x1b[Bx'.repeat(99)}`;
  expect(asOnScreen(drawn).length).toBeLessThan(3 * drawn.length);
});
