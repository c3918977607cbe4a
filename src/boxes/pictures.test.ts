import { readFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { imageType, wholeImageType } from './pictures.js';

// Pillow wrote these.
const PICTURES = {
  'image/png': ['palette.png', 'animated.png'],
  'image/jpeg': ['baseline.jpg', 'progressive.jpg', 'cmyk.jpg'],
  'image/gif': ['animated.gif'],
  'image/webp': ['lossy.webp', 'lossless.webp', 'animated.webp'],
};
const check = (bytes, subject) => wholeImageType(bytes, subject, crc32);
const read = (name) => readFileSync(new URL(`../../test/fixtures/files/${name}`, import.meta.url));
const all = Object.entries(PICTURES).flatMap(([type, names]) => names.map((name) => [name, type]));

test.each(all)('%s is taken whole or with a trailer, and refused wherever it is cut', (name, type) => {
  const bytes = read(name);
  expect(check(bytes, name)).toBe(type);
  expect(check(Buffer.concat([bytes, Buffer.from('a phone appends a video')]), name)).toBe(type);
  for (let length = 0; length < bytes.length; length += 1) {
    const start = bytes.subarray(0, length);
    if (imageType(start)) expect(() => check(start, name)).toThrow(/is a damaged \w+ image: it is cut short/);
  }
});

test.each(all)('%s is refused once a transfer has changed it', (name) => {
  const bytes = read(name);
  // One download stopped in a file that had its full size already. Another lost a piece near the start.
  const unfinished = Buffer.concat([bytes.subarray(0, 16)], bytes.length);
  const holed = Buffer.concat([bytes.subarray(0, 14), bytes.subarray(bytes.length / 2)]);
  for (const damaged of [unfinished, holed]) expect(() => check(damaged, name)).toThrow(/is a damaged/);
});

test("one changed bit in a PNG's pixels is found", () => {
  const bytes = read('palette.png');
  bytes[bytes.indexOf('IDAT') + 8] ^= 1;
  expect(() => check(bytes, 'It')).toThrow('It is a damaged PNG image: its structure is broken.');
});
