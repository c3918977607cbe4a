import { isJsonObject } from '../base/json-text.js';

/** A call's arguments as an object, unless they are malformed. */
export function inputIn(json: string): Record<string, unknown> | undefined {
  try {
    const input: unknown = JSON.parse(json);
    // `JSON.stringify` throws on very deep nesting, and it is better to find that here than in a caller.
    return isJsonObject(input) && JSON.stringify(input) ? input : undefined;
  } catch {
    return undefined;
  }
}

/** The files that the input of `apply_patch` names. */
export function filesInPatch(patch: string): string[] {
  return patch.match(/(?<=^\*{3} (?:Add|Update|Delete) File: ).+/gm) ?? [];
}
