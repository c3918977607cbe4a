import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { newControl } from '../../domain/control.js';
import { Feed } from './feed.js';

test("after lost hints, the end of another node's draft is not joined to the start of an earlier one", async () => {
  const feed = new Feed({}, { id: 'c', boxCount: 1, inbox: [], calls: [], control: newControl() }, {});
  const mirror = (draft: string, offset: number) =>
    feed.mirrorDraft({
      type: 'draft',
      id: 'c',
      boxCount: 1,
      offset,
      text: draft.slice(offset),
      checksum: crc32(draft),
    });
  await mirror('It is', 0);
  await mirror('It is not ', 5);
  await mirror('That seems safe.', 10);
  expect(feed.draft).toBe('It is not ');
  await mirror('That seems safe.', 0);
  expect(feed.draft).toBe('That seems safe.');
});
