import { expect, test } from 'vitest';
import { editableFields, withEdits } from './edit.js';
import { questionLines, typedAnswer } from './form.js';

const INPUT = '{"id":9007199254740993,"usd":900,"note":"a\\r\\nb","tags":[1]}';

test('an edit keeps the digits and the line ends of what it leaves alone', () => {
  expect(editableFields(INPUT).map(({ text }) => text)).toEqual(['9007199254740993', '900', 'a\r\nb', '[1]']);
  const edits = new Map(Object.entries({ usd: ' 600 ', note: 'a\n"c"', tags: '' }));
  expect(withEdits(INPUT, edits)).toBe('{"id":9007199254740993,"usd":600,"note":"a\\r\\n\\"c\\""}');
  expect(() => withEdits(INPUT, new Map([['usd', '1,"id":2']]))).toThrow('usd must be JSON');
});

test('a number picks a choice, unless the choices have numbers of their own', () => {
  const [words, days] = [
    { text: '?', choices: ['Main', 'Savings'] },
    { text: '?', choices: ['1 day', '5 days'] },
  ];
  expect(['2', '3', '0'].map((line) => typedAnswer(words, line))).toEqual(['Savings', '3', '0']);
  expect([typedAnswer(days, '2'), questionLines(days)]).toEqual(['2', ['?', '- 1 day', '- 5 days']]);
});
