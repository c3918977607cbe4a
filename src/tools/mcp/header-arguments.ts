// From 2026-07-28 on, a tool's schema can ask with `x-mcp-header` for an argument to be repeated in a header, so that a
// gateway can route by it. The client does this only inside `callTool`, which we do not use.
import { isJsonObject } from '../../base/json-text.js';

const KEYWORD = 'x-mcp-header';
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const TYPES: unknown[] = ['string', 'integer', 'boolean'];
/** Under these keywords, an object is a value and no schema. */
const VALUES = ['default', 'const', 'enum', 'examples'];

/** By the header's name in lower case, the path to its argument. */
export type HeaderArguments = ReadonlyMap<string, readonly string[]>;

/** Undefined if the schema asks for a header in a way that MCP forbids. Such a tool must not be offered. */
export function headerArgumentsOf(inputSchema: unknown): HeaderArguments | undefined {
  const found = new Map<string, readonly string[]>();
  // A schema has a path only if `properties` alone lead to it.
  const isValid = (schema: unknown, path?: readonly string[]): boolean => {
    if (Array.isArray(schema)) return schema.every((each) => isValid(each));
    if (!isJsonObject(schema)) return true;
    const { [KEYWORD]: name, properties, ...others } = schema;
    if (name !== undefined) {
      if (typeof name !== 'string' || !HEADER_NAME.test(name) || found.has(name.toLowerCase())) return false;
      if (!path?.length || !TYPES.includes(schema.type)) return false;
      found.set(name.toLowerCase(), path);
    }
    return (
      Object.entries(Object(properties)).every(([key, each]) => isValid(each, path && [...path, key])) &&
      Object.entries(others).every(([keyword, each]) => VALUES.includes(keyword) || isValid(each))
    );
  };
  return isValid(inputSchema, []) ? found : undefined;
}

export function headersFor(wanted: HeaderArguments, input: unknown): Record<string, string> {
  const headers = [...wanted].flatMap(([name, path]) => {
    const value = path.reduce((parent, key) => (isJsonObject(parent) ? parent[key] : undefined), input);
    return ['string', 'number', 'boolean'].includes(typeof value)
      ? [[`mcp-param-${name}`, encoded(String(value))]]
      : [];
  });
  return Object.fromEntries(headers);
}

function encoded(text: string): string {
  const isPlain = /^[ -~]+$/.test(text) && text === text.trim() && !text.startsWith('=?base64?');
  return isPlain ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
}
