// Codex leaves out a picture that it cannot decode, and the sender is not told. So a picture's structure is checked when
// it is given. Its pixels are not decoded, which would hold up every conversation.
import { MeanwhileError } from '../base/errors.js';

/** Whether the file is whole. Reading past its end throws a RangeError. */
type Check = (view: DataView, bytes: Uint8Array, crc32: Crc32) => boolean;

/** The caller gives it, because Node has a fast one and the page has none. */
type Crc32 = (bytes: Uint8Array) => number;

const FORMATS = [
  { type: 'image/png', label: 'PNG', signature: /^89504e470d0a1a0a/, isWhole: isWholePng },
  { type: 'image/jpeg', label: 'JPEG', signature: /^ffd8ff/, isWhole: isWholeJpeg },
  { type: 'image/gif', label: 'GIF', signature: /^474946383[79]61/, isWhole: isWholeGif },
  { type: 'image/webp', label: 'WebP', signature: /^52494646.{8}57454250/, isWhole: isWholeWebp },
] as const satisfies { type: string; label: string; signature: RegExp; isWhole: Check }[];

function formatOf(bytes: Uint8Array) {
  const start = Array.from(bytes.subarray(0, 12), (byte) => byte.toString(16).padStart(2, '0')).join('');
  return FORMATS.find(({ signature }) => signature.test(start));
}

/** The media type that the file's first bytes name, if it is that of a picture. */
export function imageType(bytes: Uint8Array) {
  return formatOf(bytes)?.type;
}

/** Like `imageType`, but throws an error that starts with `subject` if the picture is cut short or damaged. */
export function wholeImageType(bytes: Uint8Array, subject: string, crc32: Crc32) {
  const format = formatOf(bytes);
  if (!format) return undefined;
  let problem = 'its structure is broken';
  try {
    if (format.isWhole(new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength), bytes, crc32))
      return format.type;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    problem = 'it is cut short';
  }
  throw new MeanwhileError('invalid_argument', `${subject} is a damaged ${format.label} image: ${problem}.`);
}

function tagAt(view: DataView, at: number): string {
  return String.fromCharCode(view.getUint8(at), view.getUint8(at + 1), view.getUint8(at + 2), view.getUint8(at + 3));
}

function isWholePng(view: DataView, bytes: Uint8Array, crc32: Crc32): boolean {
  if (tagAt(view, 12) !== 'IHDR' || view.getUint32(16) === 0 || view.getUint32(20) === 0) return false;
  let hasPixels = false;
  for (let at = 8; ; ) {
    const tag = tagAt(view, at + 4);
    if (!/^[a-z]{4}$/i.test(tag)) return false;
    const end = at + 8 + view.getUint32(at);
    const checksum = view.getUint32(end);
    // A chunk whose tag starts in lower case only describes the picture, and decoders skip it if it is damaged.
    if (/^[A-Z]/.test(tag) && crc32(bytes.subarray(at + 4, end)) !== checksum) return false;
    if (tag === 'IEND') return hasPixels;
    hasPixels ||= tag === 'IDAT';
    at = end + 4;
  }
}

const JPEG = { firstFrame: 0xc0, lastFrame: 0xcf, firstRestart: 0xd0, lastRestart: 0xd7, end: 0xd9, scan: 0xda };
/** These markers lie among those of a frame, and start tables. */
const JPEG_TABLES = [0xc4, 0xc8, 0xcc];

function isWholeJpeg(view: DataView, bytes: Uint8Array): boolean {
  let [hasFrame, hasScan] = [false, false];
  for (let at = 2; ; ) {
    // What lies between segments is pixel data or padding. With no marker left, `at` is -1 and the next read throws.
    at = bytes.indexOf(0xff, at);
    const marker = view.getUint16(at) & 0xff;
    if (marker === JPEG.end) return hasScan;
    if (marker === 0 || marker === 0xff || (marker >= JPEG.firstRestart && marker <= JPEG.lastRestart)) {
      at += 1;
      continue;
    }
    const length = view.getUint16(at + 2);
    if (marker < JPEG.firstFrame || length < 2 || (marker === JPEG.scan && !hasFrame)) return false;
    hasFrame ||= marker <= JPEG.lastFrame && !JPEG_TABLES.includes(marker) && view.getUint16(at + 7) > 0;
    hasScan ||= marker === JPEG.scan;
    at += 2 + length;
  }
}

const GIF = { extension: 0x21, image: 0x2c, end: 0x3b };

function isWholeGif(view: DataView): boolean {
  const paletteBytes = (flags: number) => (flags & 0x80 ? 6 << (flags & 7) : 0);
  let hasPixels = false;
  for (let at = 13 + paletteBytes(view.getUint8(10)); ; ) {
    const kind = view.getUint8(at);
    if (kind === GIF.end) return hasPixels;
    if (kind !== GIF.image && kind !== GIF.extension) return false;
    hasPixels ||= kind === GIF.image;
    at += kind === GIF.image ? 11 + paletteBytes(view.getUint8(at + 9)) : 2;
    // Each piece of data starts with its length, and an empty one is the last.
    while (view.getUint8(at) > 0) at += view.getUint8(at) + 1;
    at += 1;
  }
}

function isWholeWebp(view: DataView): boolean {
  const end = 8 + view.getUint32(4, true);
  view.getUint8(end - 1);
  let hasPixels = false;
  for (let at = 12; at + 8 <= end; ) {
    const tag = tagAt(view, at);
    const [start, size] = [at + 8, view.getUint32(at + 4, true)];
    if (!/^[\w ]{4}$/.test(tag) || start + size > end) return false;
    // Lossy and lossless pixels each have a signature of their own.
    if (tag === 'VP8 ' && view.getUint32(start + 3) >>> 8 !== 0x9d012a) return false;
    if (tag === 'VP8L' && view.getUint8(start) !== 0x2f) return false;
    hasPixels ||= ['VP8 ', 'VP8L', 'ANMF'].includes(tag);
    at = start + size + (size % 2);
  }
  return hasPixels;
}
