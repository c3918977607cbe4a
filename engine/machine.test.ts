import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import { Machine } from './machine.js';

const wasm = new WebAssembly.Module(readFileSync(createRequire(import.meta.url).resolve('quickjs-wasi/quickjs.wasm')));
const SETUP = { seed: '0123456789abcdef'.repeat(2), startedAt: Date.UTC(2031, 0, 15), timeZone: 'Europe/Berlin' };

const start = (code, setup = {}) =>
  Machine.create(wasm, { ...SETUP, code, maxCalls: 100, memoryBytes: 2 ** 23, ...setup });
const delivery = (index, value, at = 0) => ({ index, at, json: JSON.stringify({ value }) });

/** Runs a script to its end. Each call gives twice its `n`. */
async function run(code, setup = {}, computeMs = 30_000) {
  const machine = await start(code, setup);
  let printed: string | undefined;
  for (let deliveries = []; ; ) {
    const reaction = machine.run(deliveries, computeMs);
    printed = reaction.printed ?? printed;
    if (reaction.end) return { ...reaction.end, printed };
    const made = reaction.actions.filter(({ type }) => type === 'call' || type === 'timer');
    deliveries = made.map(({ index, input = '{}' }) => delivery(index, 2 * JSON.parse(input).n));
  }
}

test.each([
  'return await tools.twice({ n: 21 })',
  '```js\nreturn await tools.twice({ n: 21 })\n```',
  '```javascript\r\nreturn await tools.twice({ n: 21 }) // the answer\r\n```\r\n',
  '\uFEFF// @exec: {"yield_time_ms": 1000}\nconst n = await tools.twice({ n: 21 });\nn',
  'async () => tools.twice({ n: 21 })',
  'async ({ tools: given }) => { return given.twice({ n: 21 }) }',
  '(async () => { return await tools.twice({ n: 21 }); })();',
  'await (async () => tools.twice({ n: 21 }))()',
  'async function reconcile() { return tools.twice({ n: 21 }) }',
  'const n = 21\nasync function main() { return tools.twice({ n }) }',
  'async function main() { return tools.twice({ n: 21 }) }\nmain().catch(console.error);',
  'main();\nasync function main() { return tools.twice({ n: 21 }) }',
  'export default async function () { return tools.twice({ n: 21 }) }',
  'export const n = 21;\nexport default await tools.twice({ n });',
  'export async function main() { return tools.twice({ n: 21 }) }',
  'export default async function main() { return tools.twice({ n: 21 }) }\nawait main()',
  'const main = async () => tools.twice({ n: 21 });\nexport default main;',
  '"use strict";\nasync function main() { return tools.twice({ n: 21, command: "git checkout main; ls" }) }',
  'console.log("start");\nasync function main() { return tools.twice({ n: 21 }) }',
  'const n = 21\nasync function main() { return { main: await tools.twice({ n }) }["main"] }',
  'const n = 21\nexport const main = async () => tools.twice({ n })',
  'const n = 21\nconst main = async () => tools.twice({ n })',
  'const n = await tools.twice({ n: 21 }); Math.abs(n); export default n;',
  'const label = (run) => run.id; async function run() { return tools.twice({ n: 21 }) } export default run;',
  'async function main() { return tools.twice({ n: 21 }) } main.about = ""; export { main }; export default main;',
  'const text = 21, { twice } = tools; return twice({ n: text })',
])('code is taken as a model writes it: %j', async (code) => {
  expect(await run(code)).toMatchObject({ failure: undefined, returned: '42' });
});

test.each([
  'export default main; main();',
  'void main();',
  'async function start() { await main() }\nawait start(); export default main;',
  'await ((run) => run())(main); export default main;',
  'main(); console.debug(); async function unused() { await sleep(1) }',
  'main(); console.debug();',
  'main().then(() => {}).catch(console.error); const unused = 1;',
  'try { main(); } catch {}',
  'if (true) main();',
  'if (false); else(main)();',
  'const running = main().catch(console.error), unused = 1;',
  'let running; running = main();',
  'true && main(); console.debug();',
  'new Promise((resolve) => sleep(1).then(main).then(exit)); await sleep(1); await sleep(2); await sleep(3); await sleep(4); throw 0',
])('a main runs once, and to its end: %j', async (rest) => {
  const { failure, printed } = await run(`async function main() { text(await tools.twice({ n: 21 })) }\n${rest}`);
  expect([failure, printed.trim()]).toEqual([undefined, '42']);
});

test('the error of a main that is started inside a statement fails the script, unless the code catches it', async () => {
  const main = 'async function main() { await sleep(1); throw new Error("late") }\n';
  expect((await run(`${main}if (true) main();`)).failure).toMatchObject({ error: 'Error: late', line: 1 });
  const caught = await run(`${main}const running = main();\nif (true) running.catch(() => text("caught"));`);
  expect(caught).toMatchObject({ failure: undefined, printed: 'caught' });
});

test.each([
  'async function tick() { for (;;) await sleep(1) }\nconst main = async () => tools.twice({ n: 21 }), ticker = tick();\nmain()',
  'async function main() { for (;;) await sleep(1) }\nPromise.race([main(), tools.twice({ n: 21 })])',
  'const all = [];\nfunction start() { all.push(Promise.reject(42)); return all[0] }\nif (true) start();\nall[0].catch((n) => n)',
  'const main = () => 42;\nconst n = main();\nn',
])('the end waits for no call that the code looks after itself: %j', async (code) => {
  expect(await run(code)).toMatchObject({ failure: undefined, returned: '42' });
});

test('a main that another function has made runs once', async () => {
  const code = 'const main = ((work) => work)(async () => text("ran"));\nawait main(); export default main;';
  expect((await run(code)).printed).toBe('ran');
});

test('a function that is left running beside later work does not hold up the end', async () => {
  const code =
    'async function beat() { for (;;) await sleep(1) }\nbeat();\nconst n = await tools.twice({ n: 21 });\ntext(n)';
  expect(await run(code)).toMatchObject({ failure: undefined, printed: '42' });
});

test('a last call that is only awaited returns nothing, and a main that is called runs once', async () => {
  expect(await run('await tools.twice({ n: 1 })')).toMatchObject({ failure: undefined, returned: undefined });
  const once = await run('async function main() { text("ran") }\nawait main()\ntext("done")');
  expect(once.printed).toBe('ran\ndone');
});

test.each([
  ['const a = 1;\nconst b: number = 2;', { kind: 'syntax', line: 2 }],
  ['\n\nimport fs from "node:fs";', { kind: 'syntax', line: 3, error: expect.stringContaining('cannot import') }],
  ['```js\nconst invoice = null;\ninvoice.id\n```', { kind: 'threw', line: 3 }],
  ['throw { code: 7 }', { kind: 'threw', error: '{"code":7}' }],
  ['function down() { down() }\ndown()', { kind: 'threw', error: expect.stringContaining('call stack') }],
  ['JSON.parse("[".repeat(1e5))', { kind: 'threw' }],
  ['setTimeout(() => { throw new Error("late") }, 1);\nawait sleep(2)', { kind: 'threw', error: 'Error: late' }],
  ['await tools.twice({ n: sleep(1) })', { kind: 'threw', error: expect.stringContaining('Await it first') }],
  ['new Date().toLocaleDateString("en-CA")', { kind: 'threw', error: expect.stringContaining('no Intl') }],
  ['(0.25).toLocaleString("en", { style: "percent" })', { kind: 'threw', error: expect.stringContaining('no Intl') }],
  ['"v10".localeCompare("v9", "en", { numeric: true })', { kind: 'threw', error: expect.stringContaining('no Intl') }],
  ['await tools.twice({ all: new Array(200001).fill(0) })', { kind: 'input' }],
  ['image("cat.png")', { kind: 'threw', error: expect.stringContaining('image() takes') }],
  ['const all = [];\ntry { for (;;) all.push(new Array(1e4).fill(0)) } catch {}', { kind: 'memory' }],
  ['await sleep(1);\nconst all = [];\nfor (;;) all.push({ all })', { kind: 'memory' }],
  ['const s = "x".repeat(2e5);\nfor (;;) await tools.twice({ s })', { kind: 'memory' }],
  ['await new Promise(() => new Array(1e7).fill(0))', { kind: 'memory' }],
  ['await new Promise(() => {})', { kind: 'neverSettles' }],
  ['await new Promise((resolve) => clearTimeout(setTimeout(resolve, 5)))', { kind: 'neverSettles' }],
  ['\nPromise.reject(new Error("lost"));\nawait sleep(1);\nreturn 1', { kind: 'unhandled', line: 2 }],
  ['for (let i = 0; i < 1e6; i++) try { tools.twice({}) } catch {}', { kind: 'calls' }],
  ['for (;;) await sleep(0)', { kind: 'calls' }],
  ['const circle = {}; circle.circle = circle; return circle', { kind: 'badReturn' }],
])('a failure has its kind: %j', async (code, failure) => {
  expect((await run(code)).failure).toMatchObject(failure);
});

test.each([
  'for (;;) {}',
  'for (;;) try { for (;;) {} } catch {}',
  'for (;;) await 0',
  'new Promise(() => { for (;;) {} }).catch(() => {}); return 1',
  '/(a+)+$/.test("a".repeat(60) + "b")',
])('an endless loop is interrupted: %j', async (code) => {
  expect((await run(code, {}, 50)).failure).toMatchObject({ kind: 'compute' });
});

test('a rejection may be handled long after it came', async () => {
  const code = 'const late = Promise.reject(1); await sleep(1); try { await late } catch {} return "fine"';
  expect(await run(code)).toMatchObject({ failure: undefined, returned: 'fine' });
});

test('a script reaches nothing of its host', async () => {
  const code = `return [typeof process, typeof require, typeof fetch, typeof std, typeof os, typeof WeakRef,
    tools.twice.constructor('return typeof process')(), await import('fs').catch(() => 'undefined')]`;
  expect(new Set(JSON.parse((await run(code)).returned))).toEqual(new Set(['undefined']));
});

test('the clock is that of the last delivery, in the stored time zone, and never goes back', async () => {
  const machine = await start(`const seen = [Date.now(), new Date().getHours()];
    for (let i = 0; i < 2; i++) { await tools.wait({}); seen.push(Date.now(), new Date().getHours()) }
    return seen`);
  const summer = Date.UTC(2031, 6, 15);
  const { end } = machine.run([delivery(0, 0, summer), delivery(1, 0, summer - 5)], 30_000);
  expect(JSON.parse(end.returned)).toEqual([SETUP.startedAt, 1, summer, 2, summer, 2]);
});

test('the seed alone decides the random numbers', async () => {
  const code = 'return [Math.random(), Math.random()]';
  const [first, later, other] = await Promise.all(
    [{}, { startedAt: 5 }, { seed: 'f'.repeat(32) }].map((setup) => run(code, setup)),
  );
  expect(later.returned).toBe(first.returned);
  expect(other.returned).not.toBe(first.returned);
  for (const number of JSON.parse(first.returned)) expect(number >= 0 && number < 1).toBe(true);
});

test('a race is won by the first delivery, however the deliveries are batched', async () => {
  const code = 'return Promise.race([tools.a({}).then((v) => v).then((v) => v).then((v) => v), tools.b({})])';
  const [together, apart] = await Promise.all([start(code), start(code)]);
  apart.run([], 30_000);
  expect(together.run([delivery(0, 'a'), delivery(1, 'b')], 30_000).end.returned).toBe('a');
  expect(apart.run([delivery(0, 'a')], 30_000).end.returned).toBe('a');
});

test('values that JSON lacks keep their contents, and text keeps every character', async () => {
  const { returned, printed } = await run(
    'text("a\\0b", 1n, [undefined], new TypeError("t")); return [new Map([["a", new Set([1])]]), 2n ** 64n, "\\ud800\\0"]',
  );
  expect(JSON.parse(returned)).toEqual([{ a: [1] }, '18446744073709551616', '\ud800\0']);
  expect(printed).toBe('a\0b 1 [null] TypeError: t');
});

test('of a flood of text, both ends are kept', async () => {
  const { printed } = await run('for (let i = 0; i < 20000; i++) text("line " + i)');
  expect(printed).toMatch(/^line 0\n.*characters are left out.*\nline 19999$/s);
  expect(printed.length).toBeLessThan(30_100);
});
