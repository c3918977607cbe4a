import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/command.js';

const manual = readdirSync(join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

const prose = (path: string) => readFileSync(path, 'utf8').replace(/```.*?```/gs, '');

const linksOf = (path: string) =>
  [...prose(path).matchAll(/\]\(([^)]+)\)/g)].map(([, link]) => link).filter((link) => !URL.canParse(link));

const anchorsOf = (path: string) =>
  [...prose(path).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each(['README.md', 'CHANGELOG.md', ...manual])('every link in %s leads to a file or a heading', (page) => {
  const path = join(ROOT, page);
  const broken = linksOf(path).filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file ? join(dirname(path), file) : path;
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test('the README links to every page', () => {
  expect(linksOf(join(ROOT, 'README.md'))).toEqual(expect.arrayContaining(manual));
});

test('the manual is under 130 KB', () => {
  const sizes = ['README.md', ...manual].map((page) => readFileSync(join(ROOT, page)).length);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(130_000);
});

test('a test runs the first example of every page that shows how to do something', () => {
  const cases = readdirSync(join(ROOT, 'test'), { recursive: true })
    .filter((path) => /\b(?:manual-\w+\.test|local-models\/.*)\.ts$/.test(path))
    .map((path) => readFileSync(join(ROOT, 'test', path), 'utf8'))
    .join();
  const untested = manual.filter((page) => !cases.includes(`'${page}'`));
  expect(untested).toEqual(['docs/architecture.md', 'docs/glossary.md', 'docs/performance.md']);
});

// TypeScript 7 shows no interface's doc comment on the method of a class that implements it, so both have the text.
test.each([
  ['runtime/api/runtime.ts', 'interface/api.ts', 'RuntimeApi'],
  ['runtime/api/runtime.ts', 'interface/schedules.ts', 'SchedulesApi'],
  ['runtime/api/conversation.ts', 'interface/api.ts', 'ConversationApi'],
])('%s repeats the doc comments that %s has in %s', (classFile, interfaceFile, name) => {
  const source = (file) => readFileSync(join(ROOT, 'src', file), 'utf8');
  const body = source(interfaceFile).split(`export interface ${name} `)[1].split('\n}\n')[0];
  // A client's `close` does less than a runtime's.
  const comments = [...body.matchAll(/(\/\*\*.*?\*\/)\s+(\w+)/gs)].filter(([, , member]) => member !== 'close');
  expect(comments.length).toBeGreaterThan(0);
  expect(comments.filter(([, comment]) => !source(classFile).includes(comment)).map(([, , member]) => member)).toEqual(
    [],
  );
});
