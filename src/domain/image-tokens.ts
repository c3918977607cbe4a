import { imageMeta } from 'image-meta';

/** Current models read a picture in square patches. Codex scales one down only to fit these limits. */
const PATCH_PIXELS = 32;
const MAX_SIDE_PIXELS = 6000;
const MAX_PATCHES = 10_000;
/** A patch costs about one token. The rest is a margin, as the exact price differs by model. */
const TOKENS_PER_PATCH = 1.2;
/** In base64. A photograph that is saved without loss takes less. */
const BYTES_PER_PIXEL = 3.5;

type Size = readonly [width: number, height: number];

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
  try {
    const { width, height } = imageMeta(Buffer.from(dataUrl.slice(dataUrl.indexOf(',') + 1), 'base64'));
    return height > 0 ? [width, height] : undefined;
  } catch {
    return undefined;
  }
}
