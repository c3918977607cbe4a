import { expect, test } from 'vitest';
import { chosenSettings } from './model.js';

const models = {
  current: { model: 'big', effort: 'max' },
  available: [
    { model: 'big', efforts: ['low', 'max'] },
    { model: 'small', efforts: ['low', 'high'], defaultEffort: 'high' },
  ],
};

test.each([
  ['low', { effort: 'low' }],
  ['big', { model: 'big' }],
  ['small', { model: 'small', effort: 'high' }],
  ['small  low', { model: 'small', effort: 'low' }],
  ['default', { model: null, effort: null }],
])('/model %s sets %j', (text, settings) => {
  expect(chosenSettings(models, text)).toEqual(settings);
});

test.each([
  ['smal', 'no listed model'],
  ['high', 'no effort of big'],
  ['small max', 'It has: low, high.'],
  ['small low now', '/model NAME EFFORT'],
])('/model %s is refused', (text, reason) => {
  expect(() => chosenSettings(models, text)).toThrow(reason);
});
