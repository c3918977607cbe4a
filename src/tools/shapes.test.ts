import { Readable } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { outcomeOf } from './outcome.js';
import { ToolRegistry } from './registry.js';

const registryOf = (input) => new ToolRegistry([{ name: 't', description: '', input, run() {} }]);
const check = (input, value) => registryOf(input).check({ name: 't', arguments: JSON.stringify(value) });

describe('an input', () => {
  const WHEN = '2031-01-02T03:04:05Z';
  test.each([
    ['a coerced date', z.coerce.date(), WHEN, new Date(WHEN)],
    ['one with a default', z.coerce.date().default(new Date(0)), WHEN, new Date(WHEN)],
    ['a preprocessed date', z.preprocess((text) => new Date(text), z.date()), WHEN, new Date(WHEN)],
    ['a coerced bigint', z.coerce.bigint().default(1n), '9007199254740993', 9007199254740993n],
  ])('that is %s is advertised as a string', async (_kind, field, written, value) => {
    const input = z.object({ at: field });
    expect(JSON.parse(registryOf(input).current().get('t').schema.json).properties.at.type).toBe('string');
    expect((await check(input, { at: written })).input).toEqual({ at: value });
  });

  test('that no JSON could pass is refused, also beside one that is preprocessed', () => {
    const fields = { a: z.date(), b: z.preprocess((text) => new Date(text), z.date()) };
    expect(() => registryOf(z.object(fields))).toThrow('Date');
  });

  test('loses a null that stands for an absent field, at any depth, and keeps one that is allowed', async () => {
    const item = z.object({
      a: z.string().optional(),
      b: z.string().nullish(),
      get more() {
        return z.array(item).optional();
      },
    });
    const pick = z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('x'), v: z.number().optional() }),
      z.object({ kind: z.literal('y'), v: z.null() }),
    ]);
    const input = z.object({ item, picks: z.array(pick), at: z.coerce.date().optional(), n: z.number().default(7) });
    const picks = [
      { kind: 'x', v: null },
      { kind: 'y', v: null },
    ];
    const written = { item: { a: null, b: null, more: [{ a: null, more: null }] }, picks, at: null, n: null };
    const wanted = { item: { b: null, more: [{}] }, picks: [{ kind: 'x' }, { kind: 'y', v: null }] };
    expect((await check(input, written)).input).toEqual({ ...wanted, n: 7 });
    const plain = JSON.parse(registryOf(input).current().get('t').schema.json);
    expect((await check(plain, written)).input).toEqual(wanted);
    expect((await check(input, { ...written, picks: null })).problem).toContain('picks');
  });

  test('written as text still has its integers checked', async () => {
    expect((await check(z.object({ n: z.number() }), '{"n":9007199254740993}')).problem).toContain('would be rounded');
  });
});

describe('a result', () => {
  async function* count() {
    yield 1;
    yield new Map([['two', Promise.resolve(2)]]);
  }
  class Account {
    #balance = 5;
    get balance() {
      return this.#balance;
    }
  }
  const loop = { name: 'a' };
  loop.all = new Set([loop]);
  const shared = { n: 1 };

  test.each([
    ['a Map', () => new Map([['plums', 3]]), '{"plums":3}'],
    ['a Map with other keys', () => ({ in: [new Map([[1, new Set('a')]])] }), '{"in":[[[1,["a"]]]]}'],
    ['an Error', () => [new Error('a', { cause: 'b' })], '[{"error":"a\\nCaused by: b"}]'],
    ['a Response', () => new Response('é', { status: 404 }), '{"status":404,"body":"é"}'],
    ['an async generator', count, '[1,{"two":2}]'],
    ['a stream of bytes', () => Readable.from([Buffer.from('ab'), Buffer.from('c')]), 'abc'],
    ['binary data', () => ({ data: Buffer.from([0, 255]) }), '{"data":"(2 bytes of binary data)"}'],
    ['big and odd numbers', () => [1n, 2n ** 60n, Number.NaN], '[1,"1152921504606846976","NaN"]'],
    ['an object with getters', () => new Account(), '{"balance":5}'],
    ['a WeakMap', () => new WeakMap(), '(WeakMap, whose contents cannot be read)'],
    ['a cycle', () => loop, '{"name":"a","all":["(circular)"]}'],
    ['one object twice', () => [shared, shared, new Date(0), {}], '[{"n":1},{"n":1},"1970-01-01T00:00:00.000Z",{}]'],
    [
      'a getter that throws',
      () => ({
        id: 7,
        get a() {
          throw new Error('No.');
        },
      }),
      '{"id":7,"a":"(cannot be read: No.)"}',
    ],
    ['a rejected promise', () => ({ id: 7, mail: Promise.reject('No.') }), '{"id":7,"mail":"(cannot be read: No.)"}'],
    [
      'a Response that breaks off',
      () => new Response(new ReadableStream({ pull: (body) => body.error('No.') }), { status: 201 }),
      '{"status":201,"body":"(cannot be read: No.)"}',
    ],
    ['an object of methods', () => ({ text() {}, json() {} }), '(an object with only the methods text, json)'],
  ])('that is %s is a success with its contents', async (_kind, run, text) => {
    expect(await outcomeOf(run, 1000)).toMatchObject({ status: 'ok', text });
  });

  test('that is a generator fails if that throws, as it is the tool itself', async () => {
    async function* run() {
      yield 1;
      throw new Error('No.');
    }
    expect(await outcomeOf(run, 1000)).toEqual({ status: 'error', text: 'No.' });
  });

  test('that has no end stops at the limit', async () => {
    function* forever() {
      for (;;) yield undefined;
    }
    expect(await outcomeOf(forever, 1000)).toEqual({
      status: 'error',
      dropped: true,
      text: expect.stringContaining('resultChars'),
    });
  });

  test('that is thrown gives every reason that it carries', async () => {
    const refused = ['connect ECONNREFUSED ::1:9', 'connect ECONNREFUSED 127.0.0.1:9'].map((text) => new Error(text));
    const error = new TypeError('fetch failed', { cause: new AggregateError(refused, 'all failed') });
    refused[0].cause = error;
    const { text } = await outcomeOf(() => Promise.reject(error), 1000);
    expect(text.split('\nCaused by: ')).toEqual([
      'fetch failed',
      'all failed',
      ...refused.map(({ message }) => message),
    ]);
  });
});
