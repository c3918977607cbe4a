// Each version of the instructions that the model was given has a numbered entry in the key table. Its text is a file, so a
// text that comes back is stored once, and neither a status nor a loaded conversation holds any of it.
import { decodeFields, encodeFields } from '../boxes/fields.js';
import { digestOfFile } from './files.js';

/** How many versions a conversation has, and the digest of the latest. */
export interface LatestInstructions {
  readonly count: number;
  readonly digest: string;
}

export interface InstructionsEntry {
  readonly fromBox: number;
  readonly digest: string;
}

/** The first version has the number 1. */
export function instructionsKey(version: number): string {
  return `\ninstructions ${version}`;
}

export function readInstructionsEntry(value: string): InstructionsEntry {
  const [fromBox, digest = ''] = decodeFields(value) ?? [];
  return { fromBox: Number(fromBox), digest };
}

/** What to store for `text` as the version after `latest`. Gives nothing if the text has not changed. */
export function nextInstructions(latest: LatestInstructions | undefined, text: string, fromBox: number) {
  const digest = digestOfFile(text);
  if (digest === latest?.digest) return undefined;
  const count = (latest?.count ?? 0) + 1;
  return {
    latest: { count, digest },
    key: instructionsKey(count),
    value: encodeFields([`${fromBox}`, digest]),
    files: new Map([[digest, Buffer.from(JSON.stringify(text))]]),
  };
}
