// What needs no JSON Schema validator, and so is shared with the client, which runs in browsers.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { core, ZodType } from 'zod';
import { isJsonObject } from '../base/json-text.js';
import { withoutUnwantedNulls } from './nulls.js';

export type JsonSchema = { readonly [keyword: string]: unknown };

type Standard = StandardSchemaV1 & StandardJSONSchemaV1;

/** Either a plain JSON Schema, or a Standard Schema that can give its JSON Schema, as Zod 4's and ArkType's can. */
export type Schema = Standard | JsonSchema;

/** The type of a value that has passed the schema. A plain JSON Schema carries no type. */
export type Infer<S, Untyped = Record<string, unknown>> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : Untyped;

export type Checked = { readonly value: unknown } | { readonly problems: readonly string[] };

export interface CompiledSchema {
  /** The JSON Schema as text, for the model to read. */
  readonly json: string;
  check(value: unknown): Promise<Checked>;
}

export const MAX_PROBLEMS = 20;

export function isStandard(schema: Schema): schema is Standard {
  return '~standard' in schema;
}

export function describe({ $schema: _dialect, ...schema }: JsonSchema): string {
  return JSON.stringify(schema);
}

export function problem(path: readonly PropertyKey[], message: string): string {
  return `${path.map(String).join('.') || '(top level)'}: ${message}`;
}

/**
 * Zod's standard `validate` first tries without waiting. That runs an asynchronous refinement twice, and leaves the first
 * promise unhandled, which ends the process if it rejects.
 */
async function validateStandard(schema: Standard, value: unknown): Promise<StandardSchemaV1.Result<unknown>> {
  if (schema['~standard'].vendor !== 'zod' || !('safeParseAsync' in schema)) return schema['~standard'].validate(value);
  const result = await (schema as ZodType).safeParseAsync(value);
  return result.success ? { value: result.data } : { issues: result.error.issues };
}

/** How a model writes the values that Zod can make from JSON, but cannot describe by itself. */
const WRITTEN_AS: Partial<Record<string, JsonSchema>> = {
  date: { type: 'string', format: 'date-time' },
  bigint: { type: 'string', pattern: '^-?\\d+$' },
};

/** Describes such a value where the schema coerces or preprocesses it. Elsewhere no JSON could pass, which stays an error. */
function zodOptions() {
  const unreachable = new Map<string, string>();
  const placeOf = (path: unknown[]) => `${JSON.stringify(path).slice(0, -1)},`;
  return {
    unrepresentable({ zodSchema, path, message }: { zodSchema: core.$ZodType; path: unknown[]; message: string }) {
      const { def } = zodSchema._zod;
      // A default that JSON cannot hold is only left out, and `undefined` is what an absent field is.
      if (def.type === 'default' || def.type === 'prefault' || def.type === 'catch') return 'any';
      if (def.type === 'undefined' || def.type === 'void') return { not: {} };
      if (!('coerce' in def && def.coerce)) unreachable.set(placeOf(path), message);
      return WRITTEN_AS[def.type] ?? 'any';
    },
    override({ zodSchema, path }: { zodSchema: core.$ZodTypes; path: unknown[] }) {
      const { def } = zodSchema._zod;
      const preprocesses = def.type === 'pipe' && def.in._zod.def.type === 'transform';
      for (const place of preprocesses ? unreachable.keys() : [])
        if (path.length === 0 || place.startsWith(placeOf(path))) unreachable.delete(place);
      const [message] = unreachable.values();
      if (path.length === 0 && message) throw new Error(message);
    },
  };
}

/** How each library gives a JSON Schema, where its schemas do not carry one. */
const ADAPTERS = new Map([
  ['zod 3', 'give zodToJsonSchema(schema), from the package zod-to-json-schema, or use Zod 4.2 or later'],
  ['zod', 'give z.toJSONSchema(schema), or make it with the main entry of Zod 4.2 or later'],
  ['valibot', 'give toStandardJsonSchema(schema), from the package @valibot/to-json-schema'],
  ['arktype', 'give schema.toJsonSchema(), or use a newer ArkType'],
  ['effect', 'give Schema.toStandardJSONSchemaV1(schema), or in Effect 3, JSONSchema.make(schema)'],
]);

function lacksJsonSchema(library: string): Error {
  const advice = ADAPTERS.get(library) ?? "give a plain JSON Schema, made with that library's own converter";
  return new Error(`this ${library} schema gives no JSON Schema; ${advice}`);
}

export function standard(source: Standard): CompiledSchema {
  const schema = source['~standard'];
  if (!schema.jsonSchema) throw lacksJsonSchema(schema.vendor);
  return {
    json: describe(
      schema.jsonSchema.input({
        target: 'draft-2020-12',
        libraryOptions: schema.vendor === 'zod' ? zodOptions() : undefined,
      }),
    ),
    async check(value) {
      const result = await validateStandard(source, value);
      if (!result.issues) return { value: result.value };
      const keyOf = (step: PropertyKey | { key: PropertyKey }) => (typeof step === 'object' ? step.key : step);
      const issues = result.issues.slice(0, MAX_PROBLEMS);
      return { problems: issues.map(({ path = [], message }) => problem(path.map(keyOf), message)) };
    },
  };
}

export function ignoringUnwantedNulls({ json, check }: CompiledSchema): CompiledSchema {
  const described: unknown = JSON.parse(json);
  return { json, check: (value) => check(withoutUnwantedNulls(value, described)) };
}

export function checkIsSchema(schema: Schema): void {
  if (!isJsonObject(schema) && typeof schema !== 'function') throw new Error('it is not a schema');
  // Before 3.24 it is no Standard Schema, and would be read as a JSON Schema that lets any input through.
  if ('_def' in schema && 'safeParse' in schema && !('_zod' in schema) && !Object(schema)['~standard']?.jsonSchema)
    throw lacksJsonSchema('zod 3');
  // Fields that are not wrapped would be unknown keywords, and so let any input through.
  if (!isStandard(schema) && Object.values(schema).some((value) => '~standard' in Object(value))) {
    throw new Error('it holds schemas but is not one; wrap the fields, as in z.object({ ... })');
  }
}
