import { readdir } from 'node:fs/promises';

/** A name as it looks: the same for both forms of an accent, and for every kind of space, quote and dash. */
function lookOf(name: string): string {
  return name
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .normalize('NFC')
    .replace(/\p{Zs}/gu, ' ')
    .replace(/[\u2018\u2019\u02BC]/g, "'")
    .replace(/[\u201C\u201D]/g, '"')
    .replace(/[\u2010-\u2014\u2212]/g, '-');
}

/** A name as JSON in plain ASCII, which shows how it differs and which the model can copy. */
export function spelledOut(name: string): string {
  return JSON.stringify(name).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The one name in `folder` that looks like `name`, if any. Throws if there are several. */
export async function lookAlikeIn(folder: string, name: string): Promise<string | undefined> {
  const look = lookOf(name);
  const alike = (await readdir(folder).catch(() => [])).filter((other) => lookOf(other) === look);
  if (alike.length < 2) return alike[0];
  throw new Error(`Nothing has that name, and several look like it: ${alike.sort().map(spelledOut).join(', ')}.`);
}
