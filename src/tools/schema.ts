import type { ErrorObject } from 'ajv';
import installed from '../installed.cjs';
import {
  type CompiledSchema,
  checkIsSchema,
  describe,
  ignoringUnwantedNulls,
  isStandard,
  type JsonSchema,
  MAX_PROBLEMS,
  problem,
  type Schema,
  standard,
} from '../interface/portable-schema.js';

export type { Checked, CompiledSchema, Infer, JsonSchema, Schema } from '../interface/portable-schema.js';

/** Describing a Standard Schema is slow, and unlike a plain one it cannot be changed afterwards. */
const compiledStandards = new WeakMap<Schema, CompiledSchema>();

/** Throws a plain error that says what is wrong with the schema. */
export function compileSchema(schema: Schema): CompiledSchema {
  checkIsSchema(schema);
  if (!isStandard(schema)) return compilePlain(schema);
  const compiled = compiledStandards.get(schema) ?? ignoringUnwantedNulls(standard(schema));
  compiledStandards.set(schema, compiled);
  return compiled;
}

/** A `tools` function makes new schemas with the same text at each call, and compiling one takes milliseconds. */
const compiledPlains = new Map<string, CompiledSchema>();
const MAX_KEPT = 500;
const MAX_KEPT_CHARS = 20_000;

function compilePlain(schema: JsonSchema): CompiledSchema {
  const text = JSON.stringify(schema);
  // A validator refers to parts of its schema, so one that is shared is made from a copy.
  const compiled = compiledPlains.get(text) ?? ignoringUnwantedNulls(plain(JSON.parse(text) as JsonSchema));
  compiledPlains.delete(text);
  if (text.length <= MAX_KEPT_CHARS) compiledPlains.set(text, compiled);
  const [leastRecent = text] = compiledPlains.keys();
  if (compiledPlains.size > MAX_KEPT) compiledPlains.delete(leastRecent);
  return compiled;
}

// With `$async`, Ajv would answer with a promise, which reads as a pass.
function plain({ $schema: dialect, $async: _async, ...schema }: JsonSchema): CompiledSchema {
  const Validator = installed.loadAjv(/draft-0\d/.test(String(dialect)));
  const options = { allErrors: true, strict: false, validateFormats: false, validateSchema: false, meta: false };
  const validate = new Validator(options).compile(schema);
  const explain = ({ instancePath, message = 'is not valid', params }: ErrorObject) => {
    const detail: unknown = params.additionalProperty ?? params.allowedValues;
    return problem(instancePath.split('/').slice(1), detail ? `${message}: ${JSON.stringify(detail)}` : message);
  };
  return {
    json: describe(schema),
    check: async (value) =>
      validate(value) ? { value } : { problems: (validate.errors ?? []).slice(0, MAX_PROBLEMS).map(explain) },
  };
}

/** The JSON Schema, as text, of the values that have passed `schema`. Throws a plain error if there is none. */
export function describeOutput(schema: Schema): string {
  checkIsSchema(schema);
  if (!isStandard(schema)) return describe(schema);
  // A date or a bigint reaches a script as a string, but Zod has no JSON Schema for it.
  const options = { target: 'draft-2020-12', libraryOptions: { unrepresentable: 'any' } };
  return schema['~standard'].jsonSchema
    ? describe(schema['~standard'].jsonSchema.output(options))
    : standard(schema).json;
}
