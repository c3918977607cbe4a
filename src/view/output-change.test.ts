import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyOutputChange, outputChange } from './output-change.js';

const text = fc.string({ unit: fc.constantFrom('a', '\n', '😀', '😁'), maxLength: 300, size: 'max' });

test('a change gives the new output from any old one, and never splits a character', () => {
  fc.assert(
    fc.property(text, text, text, text, (dropped, kept, rewritten, added) => {
      const before = dropped + kept + rewritten;
      const change = outputChange(before, kept + added);
      expect(applyOutputChange(before, change)).toBe(kept + added);
      expect(change.text.isWellFormed()).toBe(true);
    }),
  );
});

test('a log that loses its start and grows costs only its new lines', () => {
  const lines = Array.from({ length: 1002 }, (_, index) => `compiling file ${index}\n`);
  const change = outputChange(lines.slice(0, 1000).join(''), lines.slice(2).join(''));
  expect(change.text).toBe('compiling file 1000\ncompiling file 1001\n');
});
