import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { Output } from '../../src/tools/standard/shell/output.js';

function shown(...chunks) {
  const output = new Output();
  for (const chunk of chunks) output.add(chunk.toString(), Buffer.byteLength(chunk));
  return output.text;
}

const noise = (bytes) => createHash('shake256', { outputLength: bytes }).update('seed').digest();

describe('output is what a terminal would show', () => {
  test.each([
    ['frames', 'a\n\r10%\r55%\r100%\nb', 'a\n100%\nb'],
    ['a frame that ends in a return', '1 of 2\r2 of 2\r', '2 of 2'],
    ['CRLF', 'one\r\ntwo\r\r\n', 'one\ntwo\n'],
    ['a shorter frame', 'working\rok', 'okrking'],
    ['an erased row', 'working\r\x1b[Kok\nworking\x1b[2K\x1b[1Gok', 'ok\nok'],
    ['a spinner', 'wait |\b/\b-\bdone', 'wait done'],
    ['several bars', 'a 1%\nb 1%\n\x1b[2Aa 99%\nb 99%\n', 'a 99%\nb 99%\n'],
    ['a block drawn again', 'top\nx\ny\nz\n\x1b[3F\x1b[Jdone\n', 'top\ndone\n'],
    ['a cleared screen', 'kept\n\x1b[2J\x1b[Hnext', 'kept\nnext'],
    [
      'colours, titles and links',
      '\x1b[1;31mé😀\x1b(B\x1b[m\x1b]0;title\x07 \x1b]8;;x\x1b\\link\x1b]8;;\x1b\\',
      'é😀 link',
    ],
    ['a huge move', 'a\x1b[999999999Cb\x1b[999999999B', `a${' '.repeat(200)}b`],
  ])('for %s, however it is split', (_, printed, expected) => {
    expect(shown(printed)).toBe(expected);
    expect(shown(...printed)).toBe(expected);
  });

  test('a line with no end keeps its start and its end', () => {
    const text = shown('start', ...Array(100).fill('x'.repeat(65_536)), 'end');
    expect(text).toMatch(/^startx{7995}\n\(6529608 characters left out.*\)\nx{15997}end$/);
  });
});

describe('binary data', () => {
  test('becomes one line with its size, and the text around it stays', () => {
    const data = Buffer.concat([Buffer.from([0x89]), noise(99_998), Buffer.from([0])]);
    const note = '(100000 bytes of binary data left out.)\n';
    expect(shown(data.subarray(0, 65_536), data.subarray(65_536))).toBe(note);
    expect(shown(Buffer.concat([Buffer.from('é\n'), data, Buffer.from('after\n')]))).toBe(`é\n${note}after\n`);
    const log = 'a line\n'.repeat(400);
    expect(shown(data, log, Buffer.alloc(64))).toBe(`${note}${log}(64 bytes of binary data left out.)\n`);
  });

  test.each([
    ['names separated by NUL', Buffer.from('a\0b\0'.repeat(20))],
    ['text in another encoding', Buffer.from('déjà été éèéèéèéè\n', 'latin1')],
    ['a stray control', Buffer.from('one\x01two\n')],
  ])('is not %s', (_, bytes) => {
    expect(shown(bytes)).toBe(bytes.toString());
  });
});
