import { randomBytes } from 'node:crypto';
import { crc32, deflateSync } from 'node:zlib';

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function chunk(type, data) {
  const body = Buffer.concat([Buffer.from(type), data]);
  return [uint32(data.length), body, uint32(crc32(body))];
}

/** A valid PNG of just under this many bytes, which nothing can compress. */
export function noise(bytes) {
  const side = Math.floor(Math.sqrt(bytes / 3)) - 2;
  const lines = Array.from({ length: side }, () => [Buffer.of(0), randomBytes(side * 3)]).flat();
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    ...chunk('IHDR', Buffer.concat([uint32(side), uint32(side), Buffer.of(8, 2, 0, 0, 0)])),
    ...chunk('IDAT', deflateSync(Buffer.concat(lines), { level: 0 })),
    ...chunk('IEND', Buffer.alloc(0)),
  ]);
}
