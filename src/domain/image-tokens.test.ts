import { crc32, deflateSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { adapterOn, runTurn } from '../../test/support/adapter.js';
import { startModel } from '../../test/support/harness.js';
import { RED_DOT } from '../../test/support/images.js';
import { imageBytes, imageTokens } from './image-tokens.js';

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const word = (value) => hex(value.toString(16).padStart(8, '0'));
const url = (...parts) => `data:image/png;base64,${Buffer.concat(parts).toString('base64')}`;

/** A black picture with one bit for each pixel. */
function png(width, height) {
  const chunk = (type, ...data) => {
    const body = Buffer.concat([Buffer.from(type), ...data]);
    return Buffer.concat([word(body.length - 4), body, word(crc32(body))]);
  };
  return url(
    hex('89504e47 0d0a1a0a'),
    chunk('IHDR', word(width), word(height), hex('01 00 00 00 00')),
    chunk('IDAT', deflateSync(Buffer.alloc((Math.ceil(width / 8) + 1) * height))),
    chunk('IEND'),
  );
}

const WEBP = '52494646 00000000 57454250';
const THUMBNAIL = 'ffe1 000d ffd8 ffc0 0011 08 0010 0010';

test.each([
  ['PNG', png(1920, 1080)],
  ['GIF', url(hex('474946383961 8007 3804 000000000000'))],
  ['JPEG with a thumbnail', url(hex(`ffd8 ${THUMBNAIL} ffc4 0003 00 ffc2 0011 08 0438 0780`))],
  ['lossy WebP', url(hex(`${WEBP} 56503820 00000000 000000 9d012a 8007 3804`))],
  ['lossless WebP', url(hex(`${WEBP} 5650384c 00000000 2f 7fc70d01 0000000000`))],
  ['extended WebP', url(hex(`${WEBP} 56503858 0a000000 00000000 7f0700 370400`))],
])('a %s of 1920 by 1080 counts as 60 by 34 patches', (_format, image) => {
  expect(imageTokens(image)).toBe(2448);
});

test('a picture whose size cannot be read counts as the largest', () => {
  const unreadable = ['', url(Buffer.alloc(99)), png(9, 9).slice(0, 46), png(0, 9), url(hex(`ffd8 ${THUMBNAIL} 0000`))];
  expect(unreadable.map(imageTokens)).toEqual(unreadable.map(() => 12_000));
});

test('the estimate follows the size at which Codex sends a picture', async () => {
  const model = await startModel(['Seen.']);
  const images = [png(1920, 1080), png(3300, 3300), png(8000, 500)];
  await runTurn(
    adapterOn(model.codex),
    images.map((image) => ({ image })),
  );
  const sent = model.requests[0].images.map((image) => Buffer.from(image.split(',')[1], 'base64'));
  expect(sent.map((bytes) => `${bytes.readUInt32BE(16)}x${bytes.readUInt32BE(20)}`)).toEqual([
    '1920x1080',
    '3200x3200',
    '6000x375',
  ]);
  expect(images.map(imageTokens)).toEqual([2448, 12_000, 2708]);
});

test('a GIF counts as the PNG that Codex makes of it, and a PNG as itself', () => {
  const gif = Buffer.concat([Buffer.from('GIF89a'), Buffer.from(Uint16Array.of(500, 500).buffer), Buffer.alloc(16)]);
  // Codex sent such a photograph of 160 KB as 779 KB.
  expect(imageBytes(`data:image/gif;base64,${gif.toString('base64')}`)).toBeGreaterThan(779_000);
  const png = `data:image/png;base64,${RED_DOT.toString('base64')}`;
  expect(imageBytes(png)).toBe(png.length);
});
