// A person approves a call's input as its tool's schema reads it at that time. The fingerprint of that reading is stored, so
// that the process that runs the call can tell whether a deploy has changed it.
import { createHash } from 'node:crypto';
import { isJsonObject, withSortedKeys } from '../../base/json-text.js';
import type { Fingerprint } from '../../domain/calls.js';
import { textOf } from '../../tools/result-text.js';

/** A parsed input as JSON, with the contents of any date, bigint, map or set that the schema has made. */
export function jsonOfInput(input: unknown): string {
  return textOf([input]).slice(1, -1);
}

export function fingerprintOf(input: unknown): Fingerprint {
  const value: unknown = JSON.parse(jsonOfInput(input));
  return Object.entries(isJsonObject(value) ? value : { '': value }).map(([name, field]) => [
    name,
    createHash('sha256').update(JSON.stringify(field, withSortedKeys)).digest('base64url').slice(0, 16),
  ]);
}

/** The fields that differ, or that only one of the two has. */
export function changedFields(a: Fingerprint, b: Fingerprint): string[] {
  const [before, after] = [new Map(a), new Map(b)];
  return [...new Set([...before.keys(), ...after.keys()])].filter((name) => before.get(name) !== after.get(name));
}

/** `fingerprint`, but with what `other` has for these fields. */
export function withFieldsOf(fingerprint: Fingerprint, other: Fingerprint, names: readonly string[]): Fingerprint {
  const taken = new Set(names);
  return [...fingerprint.filter(([name]) => !taken.has(name)), ...other.filter(([name]) => taken.has(name))];
}
