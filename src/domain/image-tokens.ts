/** Current models read a picture in square patches. Codex scales one down only to fit these limits. */
const PATCH_PIXELS = 32;
const MAX_SIDE_PIXELS = 6000;
const MAX_PATCHES = 10_000;
/** A patch costs about one token. The rest is a margin, as the exact price differs by model. */
const TOKENS_PER_PATCH = 1.2;
/** In base64. A photograph that is saved without loss takes less. */
const BYTES_PER_PIXEL = 3.5;
const JPEG_MAX_SEGMENTS = 1000;

type Size = readonly [width: number, height: number];
/** Throws a RangeError if the picture ends before those bytes do. */
type Read = (offset: number, length: number) => Buffer;

/** A high estimate of what a picture in a base64 `data:` URL costs. One whose size cannot be read counts as the largest. */
export function imageTokens(dataUrl: string): number {
  const size = sizeOf(dataUrl);
  return Math.ceil((size ? patchesIn(size) : MAX_PATCHES) * TOKENS_PER_PATCH);
}

/**
 * The most that such a picture adds to a request. Codex turns a GIF into a PNG, and saves a WebP that it has scaled down
 * without loss, so these can grow to the size of their pixels.
 */
export function imageBytes(dataUrl: string): number {
  const size = sizeOf(dataUrl);
  if (!size) return dataUrl.length;
  const patches = patchesIn(size);
  const scaled = patches === MAX_PATCHES || Math.max(...size) > MAX_SIDE_PIXELS;
  const grows = dataUrl.startsWith('data:image/gif;') || (scaled && dataUrl.startsWith('data:image/webp;'));
  return Math.max(dataUrl.length, grows ? patches * PATCH_PIXELS ** 2 * BYTES_PER_PIXEL : 0);
}

function patchesIn([width, height]: Size): number {
  const shrink = Math.max(1, Math.max(width, height) / MAX_SIDE_PIXELS);
  const along = (pixels: number) => Math.ceil(pixels / shrink / PATCH_PIXELS);
  return Math.min(along(width) * along(height), MAX_PATCHES);
}

function sizeOf(dataUrl: string): Size | undefined {
  const start = dataUrl.indexOf(',') + 1;
  // Four characters hold three bytes, so any part can be decoded without the rest.
  const read: Read = (offset, length) => {
    const text = dataUrl.slice(start + Math.floor(offset / 3) * 4, start + Math.ceil((offset + length) / 3) * 4);
    const bytes = Buffer.from(text, 'base64').subarray(offset % 3);
    if (bytes.length < length) throw new RangeError('The picture is cut short.');
    return bytes;
  };
  try {
    const size = headerSize(read);
    return size?.every((pixels) => pixels > 0) ? size : undefined;
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

function headerSize(read: Read): Size | undefined {
  const head = read(0, 16).toString('latin1');
  if (head.startsWith('\x89PNG')) return [read(16, 4).readUInt32BE(), read(20, 4).readUInt32BE()];
  if (head.startsWith('GIF8')) return [read(6, 2).readUInt16LE(), read(8, 2).readUInt16LE()];
  if (head.startsWith('\xff\xd8')) return jpegSize(read);
  if (head.startsWith('WEBPVP8 ', 8)) return [read(26, 2).readUInt16LE() & 0x3fff, read(28, 2).readUInt16LE() & 0x3fff];
  if (head.startsWith('WEBPVP8X', 8)) return [read(24, 3).readUIntLE(0, 3) + 1, read(27, 3).readUIntLE(0, 3) + 1];
  if (!head.startsWith('WEBPVP8L', 8)) return undefined;
  const bits = read(21, 4).readUInt32LE();
  return [(bits & 0x3fff) + 1, ((bits >> 14) & 0x3fff) + 1];
}

/** The size is in the frame header, which can follow any amount of metadata, a thumbnail's own header included. */
function jpegSize(read: Read): Size | undefined {
  for (let at = 2, seen = 0; seen < JPEG_MAX_SEGMENTS; seen += 1) {
    const segment = read(at, 9);
    const marker = segment.readUInt16BE();
    if (marker < 0xffc0 || marker === 0xffff) return undefined;
    // Baseline, extended and progressive: the kinds of frame that Codex can decode.
    if (marker <= 0xffc2) return [segment.readUInt16BE(7), segment.readUInt16BE(5)];
    at += 2 + segment.readUInt16BE(2);
  }
  return undefined;
}
