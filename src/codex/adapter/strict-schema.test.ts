import { expect, test } from 'vitest';
import { z } from 'zod';
import { fitsOutputSchema } from './strict-schema.js';

const holding = (value) => ({
  type: 'object',
  properties: { value },
  required: ['value'],
  additionalProperties: false,
});
const nested = (depth) => (depth === 0 ? { type: 'string' } : holding(nested(depth - 1)));
const choices = (length) => ({ type: 'integer', enum: Array.from({ length }, (_, index) => index) });
const circular = holding({});
circular.properties.value = circular;

test('closed objects of plain types fit, as zod writes them', () => {
  const schema = z.object({
    name: z.string().describe('The name.'),
    size: z.int().min(1).nullable(),
    kind: z.enum(['a', 'b']),
    parts: z.array(z.union([z.literal('none'), z.object({ done: z.boolean() })])).max(3),
  });
  expect(fitsOutputSchema(z.toJSONSchema(schema))).toBe(true);
  expect(fitsOutputSchema(holding({ type: ['string', 'null'], format: 'date' }))).toBe(true);
  expect(fitsOutputSchema(nested(5))).toBe(true);
});

test.each([
  ['no schema', undefined],
  ['a list at the root', { type: 'array', items: { type: 'string' } }],
  ['a union at the root', { type: 'object', anyOf: [nested(1)] }],
  ['an optional property', { ...nested(1), required: [] }],
  ['a required property that is not described', { ...nested(1), required: ['value', 'other'] }],
  ['an open object', holding({ ...nested(1), additionalProperties: true })],
  ['a value of any type', holding({})],
  ['a list of anything', holding({ type: 'array' })],
  ['oneOf', holding({ oneOf: [{ type: 'string' }] })],
  ['a bad member of a union', holding({ anyOf: [{ type: 'string' }, {}] })],
  ['a reference', holding({ $ref: '#' })],
  ['a default', holding({ type: 'string', default: 'a' })],
  ['a pattern', holding({ type: 'string', pattern: '(?=a)' })],
  ['an unknown format', holding({ type: 'string', format: 'uri' })],
  ['a literal with a line break', holding({ type: 'string', enum: ['a\nb'] })],
  ['too many choices in all', holding({ anyOf: [choices(300), choices(300)] })],
  ['too much text', holding({ type: 'string', const: 'a'.repeat(15_000) })],
  ['too many levels', nested(6)],
  ['a circle', circular],
])('%s does not fit', (_name, schema) => {
  expect(fitsOutputSchema(schema)).toBe(false);
});
