// Editing a call's input a field at a time. It works on the JSON text, so no number is rounded and no untouched field changes.
import { inspectJson, isJsonObject, unquoted } from '../base/json-text.js';

export interface EditableField {
  readonly name: string;
  /** The contents of a string, and the JSON of any other value. */
  readonly text: string;
}

export function editableFields(input: string): EditableField[] {
  return [...membersOf(input)].map(([name, json]) => ({
    name,
    text: json.startsWith('"') ? (JSON.parse(json) as string) : json,
  }));
}

/** The input with these new texts of its fields. Throws if one that must be JSON is not. An empty one of those is left out. */
export function withEdits(input: string, edits: ReadonlyMap<string, string>): string {
  const members = [...membersOf(input)].flatMap(([name, json]) => {
    const edit = edits.get(name);
    const value =
      edit === undefined ? json : json.startsWith('"') ? stringLike(json, edit) : checkedJson(name, edit.trim());
    return value ? `${JSON.stringify(name)}:${value}` : [];
  });
  return `{${members.join(',')}}`;
}

function membersOf(input: string): ReadonlyMap<string, string> {
  const json = unquoted(input);
  return isJsonObject(JSON.parse(json)) ? inspectJson(json).members : new Map();
}

/** A browser's text field turns each CRLF into LF, which would change every line of a file. */
function stringLike(json: string, edit: string): string {
  const before = JSON.parse(json) as string;
  const isCrlf = before.includes('\r\n') && !/(?<!\r)\n/.test(before);
  return JSON.stringify(isCrlf ? edit.replace(/\r?\n/g, '\r\n') : edit);
}

function checkedJson(name: string, text: string): string {
  try {
    if (text) JSON.parse(text);
    return text;
  } catch {
    throw new Error(`${name} must be JSON, such as 12.5, true or ["a"].`);
  }
}
