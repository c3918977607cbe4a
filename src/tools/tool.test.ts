import { assert, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import * as z3 from 'zod/v3';
import { outcomeOf as shape } from './outcome.js';
import { ToolRegistry } from './registry.js';
import { tool } from './tool.js';

const build = { name: 'build', description: 'Builds.', input: z.object({ target: z.string() }), run: () => 'built' };
const plain = { type: 'object', properties: { target: { type: 'string' } }, required: ['target'] };
const check = (input, text, name = 'build') => new ToolRegistry([{ ...build, input }]).check({ name, arguments: text });
const refusal = (part) => expect.objectContaining({ problem: expect.stringContaining(part) });

describe('a definition', () => {
  test.each([
    ['a name with a space', { name: 'two words' }, 'name: expected 1 to 128'],
    ['no description', { description: undefined }, 'description'],
    ['no run', { run: undefined }, 'run: expected a function'],
    ['no schema', { input: undefined }, 'input: expected a schema'],
    ['a misspelt option', { timeout: 5 }, '"timeout"'],
    ['a timeout that no timer can hold', { timeoutMs: 2 ** 31 }, 'timeoutMs'],
    ['a schema with no JSON form', { input: z.object({ when: z.date() }) }, 'Date'],
    ['a Zod 3 schema', { input: z3.object({}) }, 'zod-to-json-schema'],
    ['a schema of Zod before 3.24', { input: { _def: {}, safeParse() {} } }, 'zod-to-json-schema'],
    ['a Zod Mini schema', { input: mini.object({}) }, 'z.toJSONSchema'],
    ['a Valibot schema', { input: { '~standard': { vendor: 'valibot' } } }, '@valibot/to-json-schema'],
    ['a schema of an unknown library', { input: { '~standard': { vendor: 'acme' } } }, "that library's own converter"],
    ['a JSON Schema of an unknown type', { input: { type: 'strng' } }, 'strng'],
    ['fields that are not wrapped in an object', { input: { target: z.string() } }, 'z.object'],
    ['input that no call could give', { input: z.string() }, 'must describe an object'],
  ])('with %s is refused at once', (_what, change, problem) => {
    const error = { code: 'invalid_tool', message: expect.stringContaining(problem) };
    expect(() => tool({ ...build, ...change })).toThrow(expect.objectContaining(error));
  });

  test('cannot share its name', () => {
    expect(() => new ToolRegistry([build, { ...build }])).toThrow('two tools named "build"');
  });
});

describe('a call', () => {
  describe.each([
    ['Zod', build.input],
    ['a plain JSON Schema', plain],
    ['a draft 7 JSON Schema', { $schema: 'http://json-schema.org/draft-07/schema#', ...plain }],
    ['a JSON Schema marked as asynchronous', { $async: true, ...plain }],
  ])('checked by %s', (_kind, input) => {
    test('passes with good input', async () => {
      expect(await check(input, '{"target":"docs"}')).toMatchObject({ input: { target: 'docs' } });
    });

    test('is refused with the field at fault and the signature', async () => {
      const checked = await check(input, '{"target":1}');
      expect(checked).toEqual(refusal('\n- target: '));
      expect(checked).toEqual(refusal('Its signature: build({target: string}) // Builds.'));
    });
  });

  test("gets the schema's defaults and transforms", async () => {
    const input = z.object({ jobs: z.number().default(2), tags: z.string().transform((text) => text.split(',')) });
    expect((await check(input, '{"tags":"a,b"}')).input).toEqual({ jobs: 2, tags: ['a', 'b'] });
  });

  test('is refused if an asynchronous check rejects, which runs once and so leaves no rejection unhandled', async () => {
    const lookUp = vi.fn().mockRejectedValue(new Error('No database.'));
    expect(await check(z.object({}).refine(lookUp), '{}')).toEqual(refusal('No database.'));
    expect(lookUp).toHaveBeenCalledOnce();
  });

  test('of an unknown tool is told which there are', async () => {
    expect(await check(plain, '{}', 'constructor')).toEqual(
      refusal('no tool named "constructor". Some that exist are: build.'),
    );
  });

  test('never reaches its tool with a rounded integer', async () => {
    expect(await check({}, '{"ids":[9007199254740993]}')).toEqual(refusal('9007199254740993 would be rounded'));
    expect((await check({}, '{"id":9007199254740991}')).input).toEqual({ id: Number.MAX_SAFE_INTEGER });
  });
});

describe('a result', () => {
  const outcomeOf = (run) => shape(run, 20);

  test.each([
    ['text as it is', 'a "b"\n', { text: 'a "b"\n' }],
    ['an object as JSON', { a: [1] }, { text: '{"a":[1]}', json: true }],
    ['null as JSON', null, { text: 'null', json: true }],
    ['nothing as empty text', undefined, { text: '', json: true }],
  ])('holds %s', async (_what, value, written) => {
    expect(await outcomeOf(async () => value)).toEqual({ status: 'ok', ...written });
  });

  test.each([
    ['throws', () => assert.fail('No disk.'), 'No disk.'],
    ['rejects with what is no error', () => Promise.reject({ status: 503 }), '{"status":503}'],
    ['returns too much', () => 'x'.repeat(21), 'resultChars of 20'],
  ])('is an error when the tool %s', async (_what, run, part) => {
    expect(await outcomeOf(run)).toMatchObject({ status: 'error', text: expect.stringContaining(part) });
  });
});
