import { expect, test } from 'vitest';
import { directionOf, splitAtLatinRuns } from './direction.js';

test.each([
  ['React היא ספרייה', 'rtl'],
  ['React Native هي مكتبة لبناء التطبيقات', 'rtl'],
  ['הרץ npm run build', 'rtl'],
  ['שלום means peace in the Hebrew language', 'ltr'],
  ['The word مرحبا is a greeting.', 'ltr'],
])('%s runs %s', (text, direction) => {
  expect(directionOf(text)).toBe(direction);
});

test.each([
  ['כתוב C++ או C#, לא .NET.', ['C++', 'C#', '.NET']],
  ['הרץ rm -rf build/* ואז git add . עכשיו', ['rm -rf build/*', 'git add .']],
  ['ספרייה (React) עם f(g(x)) ו-a[0]!', ['React', 'f(g(x))', 'a[0]']],
  [`הרץ echo "hi" או 'don't' עם Vue (גרסה 3)`, ['echo "hi"', "don't", 'Vue']],
  ['افتح <div> في café، ثم 3D', ['<div>', 'café', '3D']],
])('the Latin runs of %s stay whole', (text, runs) => {
  const parts = splitAtLatinRuns(text);
  expect(parts.filter((_, index) => index % 2 === 1)).toEqual(runs);
  expect(parts.join('')).toBe(text);
});
