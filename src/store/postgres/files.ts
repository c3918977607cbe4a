// Each large file has a statement of its own, as together they can be larger than the heap. They are written before the
// boxes that refer to them. One whose box is then never stored is deleted with its conversation.
import type { Files } from '../../domain/files.js';

/** A commit takes this much along, such as new instructions, which saves a round trip and a sync to disk for each file. */
const SMALL_BYTES = 256 * 1024;

const insert = (where: string) => `
  INSERT INTO meanwhile.files SELECT ref, $1, $2 FROM meanwhile.conversations WHERE ${where} FOR KEY SHARE
  ON CONFLICT DO NOTHING`;

/** Takes the digest, the contents, and the conversation's name and incarnation. */
export const ADD_FILE = insert('name = $3 AND incarnation = $4');

/** Takes the digest, the contents, and the owner's `ref` and fencing number. */
export const ADD_FILE_AS_OWNER = insert('ref = $3 AND fence = $4');

/** The `small` files fit in a commit's own statement together. */
export function bySize(files: Files): Record<'small' | 'large', [digest: string, json: Buffer][]> {
  const sorted: ReturnType<typeof bySize> = { small: [], large: [] };
  let room = SMALL_BYTES;
  for (const [digest, json] of files) {
    const fits = json.length <= room;
    if (fits) room -= json.length;
    sorted[fits ? 'small' : 'large'].push([digest, json]);
  }
  return sorted;
}
