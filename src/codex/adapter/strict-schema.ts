import { isJsonObject } from '../../base/json-text.js';

type Schema = Readonly<Record<string, unknown>>;

// These are at or below OpenAI's limits. A schema this short also cannot exceed its limits on names and properties.
const MAX_CHARS = 15_000;
const MAX_ENUM_VALUES = 500;
const MAX_DEPTH = 5;

const ANNOTATIONS = ['title', 'description'];
const SCALAR = ['enum', 'const'];
const NUMERIC = [...SCALAR, 'minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'];
/** `pattern` is left out, because the provider knows only a part of JavaScript's regular expressions. */
const KEYWORDS = new Map<unknown, readonly string[]>([
  ['object', ['properties', 'required', 'additionalProperties']],
  ['array', ['items', 'minItems', 'maxItems']],
  ['string', [...SCALAR, 'format']],
  ['number', NUMERIC],
  ['integer', NUMERIC],
  ['boolean', SCALAR],
  ['null', []],
]);
const FORMATS = new Set<unknown>([
  'date-time',
  'time',
  'date',
  'duration',
  'email',
  'hostname',
  'ipv4',
  'ipv6',
  'uuid',
]);

/**
 * Whether a JSON Schema is surely within the subset that OpenAI's strict structured output takes. Codex sends any schema
 * as strict, and one outside the subset fails the request. So whatever is in doubt, such as a `$ref`, does not fit.
 */
export function fitsOutputSchema(schema: unknown): boolean {
  if (!isJsonObject(schema) || schema.type !== 'object') return false;
  const { $schema: _dialect, ...root } = schema;
  const enumValues: unknown[] = [];
  return (
    fits(root, 0, enumValues) && enumValues.length <= MAX_ENUM_VALUES && JSON.stringify(schema).length <= MAX_CHARS
  );
}

function fits(schema: unknown, depth: number, enumValues: unknown[]): boolean {
  if (!isJsonObject(schema) || depth > MAX_DEPTH) return false;
  const allFit = (list: unknown) => isFilled(list) && list.every((inner) => fits(inner, depth + 1, enumValues));
  if ('anyOf' in schema) return hasOnly(schema, ['anyOf']) && allFit(schema.anyOf);

  const types = [schema.type].flat();
  if (types.length === 0 || !types.every((type) => KEYWORDS.has(type))) return false;
  if (!hasOnly(schema, ['type', ...types.flatMap((type) => KEYWORDS.get(type) ?? [])])) return false;
  if ('format' in schema && !FORMATS.has(schema.format)) return false;
  if ('const' in schema && !isPlainValue(schema.const)) return false;
  if ('enum' in schema) {
    if (!isFilled(schema.enum) || schema.enum.length > MAX_ENUM_VALUES || !schema.enum.every(isPlainValue))
      return false;
    enumValues.push(...schema.enum);
  }
  if (types.includes('array') && !allFit([schema.items])) return false;
  return !types.includes('object') || allFit(closedProperties(schema));
}

/** The schemas of an object's properties, if it requires every one of them and allows no other. */
function closedProperties({ properties, required, additionalProperties }: Schema): unknown[] | undefined {
  if (additionalProperties !== false || !isJsonObject(properties) || !Array.isArray(required)) return undefined;
  const names = Object.keys(properties);
  const wanted = new Set(required);
  const closed = required.length === names.length && names.every((name) => wanted.has(name) && isPlainValue(name));
  return closed ? Object.values(properties) : undefined;
}

function hasOnly(schema: Schema, keywords: readonly string[]): boolean {
  return Object.keys(schema).every((key) => keywords.includes(key) || ANNOTATIONS.includes(key));
}

function isFilled(list: unknown): list is unknown[] {
  return Array.isArray(list) && list.length > 0;
}

/** The provider refuses a literal string that JSON would have to escape. */
function isPlainValue(value: unknown): boolean {
  if (typeof value === 'string') return JSON.stringify(value) === `"${value}"`;
  return value === null || typeof value === 'number' || typeof value === 'boolean';
}
