import { expect, test } from 'vitest';
import { Picker } from './picker.js';

function pickerAfter(keys: string) {
  const search = async (query: string) => ('herons'.includes(query) ? [{ value: 'birds', label: 'Herons' }] : []);
  const picker = new Picker({ title: 'Resume', query: '', search }, () => {});
  for (const key of keys) picker.press(key);
  return picker;
}

test('keys that follow Enter before the search has answered change no search, and are handed on', async () => {
  expect(await pickerAfter('her\rHi\r').picked).toEqual({ value: 'birds', laterKeys: ['H', 'i', '\r'] });
});

test('if Enter has nothing to pick, the later keys go on editing the search', async () => {
  expect(await pickerAfter('hex\r\x7f\r').picked).toEqual({ value: 'birds', laterKeys: [] });
});
