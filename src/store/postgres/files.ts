// Each picture has a statement of its own, as together they can be larger than the heap. They are written before the
// boxes that refer to them. One whose box is then never stored is deleted with its conversation.

const insert = (where: string) => `
  INSERT INTO meanwhile.files SELECT ref, $1, $2 FROM meanwhile.conversations WHERE ${where} FOR KEY SHARE
  ON CONFLICT DO NOTHING`;

/** Takes the digest, the contents, and the conversation's name and incarnation. */
export const ADD_FILE = insert('name = $3 AND incarnation = $4');

/** Takes the digest, the contents, and the owner's `ref` and fencing number. */
export const ADD_FILE_AS_OWNER = insert('ref = $3 AND fence = $4');
