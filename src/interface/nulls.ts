import { isJsonObject } from '../base/json-text.js';

type Node = Record<string, unknown>;

/**
 * Models often write `null` for a field that they mean to leave out. This drops it, at any depth, wherever the JSON Schema
 * makes the field optional and does not allow null.
 */
export function withoutUnwantedNulls(value: unknown, root: unknown): unknown {
  const prune = (part: unknown, schemas: readonly unknown[]): unknown => {
    if (typeof part !== 'object' || part === null || schemas.length === 0) return part;
    const forms = schemas.flatMap((schema) => formsOf(schema, root));
    if (Array.isArray(part))
      return part.map((item, index) =>
        prune(
          item,
          forms.flatMap((form) => itemSchema(form, index) ?? []),
        ),
      );

    const fitting = forms.filter((form) => hasItsConstants(part as Node, form));
    const entries = Object.entries(part).flatMap(([name, field]) => {
      const declaring = fitting.filter((form) => propertyOf(form, name) !== undefined);
      const own = declaring.map((form) => propertyOf(form, name));
      const optional = declaring.some(({ required }) => !(Array.isArray(required) && required.includes(name)));
      if (field === null && optional && !own.some((schema) => allowsNull(schema, root))) return [];
      return [[name, prune(field, own.length > 0 ? own : fitting.flatMap((form) => form.additionalProperties ?? []))]];
    });
    return Object.fromEntries(entries);
  };
  return prune(value, [root]);
}

/** A schema, with every schema that it refers to or is combined from. */
function formsOf(schema: unknown, root: unknown, seen = new Set<unknown>()): Node[] {
  if (!isJsonObject(schema) || seen.has(schema)) return [];
  seen.add(schema);
  return [schema, ...partsOf(schema, root).flatMap((part) => formsOf(part, root, seen))];
}

function partsOf({ $ref, anyOf, oneOf, allOf }: Node, root: unknown): unknown[] {
  const steps = typeof $ref === 'string' && $ref.startsWith('#') ? $ref.split('/').slice(1) : undefined;
  const target = steps?.reduce((node, step) => Object(node)[step.replaceAll('~1', '/').replaceAll('~0', '~')], root);
  return [target, anyOf, oneOf, allOf].flat().filter((part) => part !== undefined);
}

function allowsNull(schema: unknown, root: unknown): boolean {
  if (!isJsonObject(schema)) return schema === true;
  return formsOf(schema, root).some((form) => {
    if ('const' in form) return form.const === null;
    if (Array.isArray(form.enum)) return form.enum.includes(null);
    if (form.type !== undefined) return form.nullable === true || [form.type].flat().includes('null');
    return form.not === undefined && partsOf(form, root).length === 0;
  });
}

function propertyOf({ properties }: Node, name: string): unknown {
  return isJsonObject(properties) && Object.hasOwn(properties, name) ? properties[name] : undefined;
}

function itemSchema({ prefixItems, items }: Node, index: number): unknown {
  const tuple = [prefixItems, items].find(Array.isArray);
  return tuple?.[index] ?? (Array.isArray(items) ? undefined : items);
}

/** Tells the branches of a discriminated union apart. */
function hasItsConstants(value: Node, form: Node): boolean {
  return Object.entries(value).every(([name, field]) => {
    const schema = propertyOf(form, name);
    return field === null || !isJsonObject(schema) || !('const' in schema) || schema.const === field;
  });
}
