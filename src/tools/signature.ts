// A tool as the model is shown it. The form is close to TypeScript's, so it serves a list's JSON and a script's code alike.
// A keyword that the form cannot express goes into a comment as it is, so no description or constraint is lost.

import { isJsonObject } from '../base/json-text.js';

type Keywords = Record<string, unknown>;

const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;
const LINE_BREAK = /\r\n|[\n\v\f\r\x85\u2028\u2029]/g;
/** The line breaks that `JSON.stringify` leaves as they are. */
const UNESCAPED_BREAK = /[\x85\u2028\u2029]/g;
const DEFINITION = /^#\/(?:\$defs|definitions)\/([\w$]+)$/;
/** Deeper parts stay JSON, so that a stranger's schema cannot exhaust the stack. */
const MAX_DEPTH = 32;
const BOUNDS: Readonly<Record<string, string>> = {
  minimum: '>=',
  maximum: '<=',
  exclusiveMinimum: '>',
  exclusiveMaximum: '<',
};

export interface Described {
  readonly name: string;
  readonly description: string;
  /** JSON Schemas, as text. */
  readonly input: string;
  readonly output?: string;
}

/** Only its first line starts at the margin, so no description can pass for another tool or for a heading. */
export function signatureOf({ name, description, input, output }: Described): string {
  const returns = output === undefined ? '' : `: ${wholeType(output)}`;
  const about = description.trim() && ` // ${description.trim()}`;
  return `${keyOf(name)}(${wholeType(input)})${returns}${about}`.replace(LINE_BREAK, '\n  ');
}

function wholeType(json: string): string {
  const schema = JSON.parse(json) as Keywords;
  const named = ['$defs', 'definitions'].flatMap((keyword) =>
    Object.entries(take(schema, keyword, isJsonObject) ?? {}).map(([name, part]) => `${keyOf(name)} = ${typeOf(part)}`),
  );
  return named.length > 0 ? `${typeOf(schema)} where ${named.join('; ')}` : typeOf(schema);
}

function typeOf(schema: unknown, depth = 0): string {
  if (typeof schema === 'boolean') return schema ? 'any' : 'never';
  if (!isJsonObject(schema) || depth > MAX_DEPTH) return commented('any', literal(schema));
  // Each function below removes the keywords that it expresses.
  const rest = { ...schema };
  const inner = (part: unknown) => typeOf(part, depth + 1);
  const parts = [
    referenceIn(rest),
    valuesIn(rest) ?? shapeIn(rest, inner),
    ...['anyOf', 'oneOf'].map((keyword) => take(rest, keyword, isList)?.map(inner).join(' | ')),
    ...(take(rest, 'allOf', isList)?.map(inner) ?? []),
  ].filter((part) => part !== undefined);
  const type = parts.length > 1 ? parts.map(grouped).join(' & ') : (parts[0] ?? 'any');
  return commented(type, commentOn(rest));
}

function commented(type: string, comment: string): string {
  return comment ? `${type} /* ${comment.replaceAll('*/', '*\\/')} */` : type;
}

function referenceIn(rest: Keywords): string | undefined {
  const name = typeof rest.$ref === 'string' ? DEFINITION.exec(rest.$ref)?.[1] : undefined;
  if (name) delete rest.$ref;
  return name;
}

function valuesIn(rest: Keywords): string | undefined {
  const values = 'const' in rest ? [rest.const] : take(rest, 'enum', isList);
  if (!values) return undefined;
  delete rest.const;
  const types = [rest.type].flat();
  if (values.every((value) => typesOf(value).some((type) => types.includes(type)))) delete rest.type;
  return values.map(literal).join(' | ');
}

/** The JSON Schema types that a value has. */
function typesOf(value: unknown): string[] {
  if (Number.isInteger(value)) return ['integer', 'number'];
  return [value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value];
}

function shapeIn(rest: Keywords, inner: (part: unknown) => string): string | undefined {
  const implied = 'properties' in rest ? 'object' : 'items' in rest ? 'array' : undefined;
  const types = [take(rest, 'type', isNames) ?? implied ?? []].flat();
  const shapes = types.map((type) => {
    if (type === 'object') return objectIn(rest, inner);
    if (type === 'array') return arrayIn(rest, inner);
    // No tool is given an integer that JavaScript would round, so these bounds, which Zod adds, say nothing.
    if (type === 'integer' && rest.minimum === Number.MIN_SAFE_INTEGER) delete rest.minimum;
    if (type === 'integer' && rest.maximum === Number.MAX_SAFE_INTEGER) delete rest.maximum;
    return type;
  });
  return shapes.length > 0 ? shapes.join(' | ') : undefined;
}

function objectIn(rest: Keywords, inner: (part: unknown) => string): string {
  const properties = take(rest, 'properties', isJsonObject);
  const required = new Set([take(rest, 'required', isNames) ?? []].flat());
  const fields = Object.entries(properties ?? {}).map(
    ([name, part]) => `${keyOf(name)}${required.delete(name) ? '' : '?'}: ${inner(part)}`,
  );
  for (const name of required) fields.push(`${keyOf(name)}: any`);
  const { additionalProperties: others = properties === undefined } = rest;
  delete rest.additionalProperties;
  if (JSON.stringify(rest.propertyNames) === '{"type":"string"}') delete rest.propertyNames;
  if (others !== false) fields.push(`[key: string]: ${inner(others)}`);
  return `{${fields.join(', ')}}`;
}

function arrayIn(rest: Keywords, inner: (part: unknown) => string): string {
  const first = take(rest, 'prefixItems', isList) ?? take(rest, 'items', isList);
  const { items } = rest;
  delete rest.items;
  const list = `${grouped(inner(items ?? true))}[]`;
  return first ? `[${[...first.map(inner), ...(items ? [`...${list}`] : [])].join(', ')}]` : list;
}

function commentOn({ description, ...rest }: Keywords): string {
  const constraints = Object.entries(rest).map(([keyword, value]) => {
    const isBound = typeof value === 'number' && Object.hasOwn(BOUNDS, keyword);
    return `${isBound ? BOUNDS[keyword] : `${keyword} `}${literal(value)}`;
  });
  const text = typeof description === 'string' ? description.trim() : description && literal(description);
  return [constraints.join(', '), text].filter(Boolean).join('; ');
}

/** Removes a keyword and returns its value, if that has the expected form. */
function take<T>(rest: Keywords, keyword: string, fits: (value: unknown) => value is T): T | undefined {
  const value = rest[keyword];
  if (!fits(value)) return undefined;
  delete rest[keyword];
  return value;
}

function isList(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.length > 0;
}

function isNames(value: unknown): value is string | string[] {
  return [value].flat().every((name) => typeof name === 'string');
}

function grouped(type: string): string {
  return / [|&] |\*\/$/.test(type) ? `(${type})` : type;
}

export function keyOf(name: string): string {
  return IDENTIFIER.test(name) ? name : literal(name);
}

/** JSON on one line, so that indenting a signature changes no value. */
function literal(value: unknown): string {
  return JSON.stringify(value).replace(UNESCAPED_BREAK, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
