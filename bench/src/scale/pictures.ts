import { createHash, randomBytes } from 'node:crypto';
import { crc32, deflateSync } from 'node:zlib';
import { readAttachment } from '../../../dist/state/index.js';
import { now } from '../measure.js';
import { prompt } from '../model/plans.js';
import { watchMemory } from '../usage.js';
import { openAt, type Site } from './site.js';

// The parts of the `images` row. Each is called in a new process.

/** At three bytes a pixel, a square of this side takes 5 MB. */
const SIDE = 1291;

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** A valid PNG of noise, which nothing can compress. */
function noise(): Buffer {
  const chunk = (type: string, data: Buffer) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return [uint32(data.length), body, uint32(crc32(body))];
  };
  const unfiltered = Buffer.of(0);
  const lines = Array.from({ length: SIDE }, () => [unfiltered, randomBytes(SIDE * 3)]).flat();
  const eightBitRgb = Buffer.of(8, 2, 0, 0, 0);
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    ...chunk('IHDR', Buffer.concat([uint32(SIDE), uint32(SIDE), eightBitRgb])),
    ...chunk('IDAT', deflateSync(Buffer.concat(lines), { level: 0 })),
    ...chunk('IEND', Buffer.alloc(0)),
  ]);
}

function digestOf(data: Buffer): string {
  return createHash('sha256').update(data).digest('hex');
}

/** Sends this many images and returns their digests. The turn is stopped, as it would only make the row slow. */
export async function send(site: Site, id: string, images: number): Promise<string[]> {
  const attachments = Array.from({ length: images }, (_, index) => ({ name: `${index}.png`, data: noise() }));
  const runtime = await openAt(site);
  const chat = await runtime.conversation(id);
  try {
    await chat.send(prompt('turn', id), { attachments });
    await chat.stop();
  } finally {
    await runtime.close();
  }
  return attachments.map(({ data }) => digestOf(data));
}

/** Measures the loading of the conversation, and then checks that its images can still be read. */
export async function reopen(site: Site, id: string, digests: string[]): Promise<{ ms: number; addedBytes: number }> {
  const runtime = await openAt(site);
  try {
    const [begun, added] = [now(), watchMemory()];
    const chat = await runtime.conversation(id, { create: false });
    // A node of a cluster does not load a quiet conversation until it has something to change.
    await chat.update({ title: 'Reopened' });
    const measured = { ms: now() - begun, addedBytes: added() };
    const found = (await chat.boxes()).flatMap((box) => {
      const file = readAttachment(box);
      return file?.kind === 'image' ? digestOf(Buffer.from(file.base64, 'base64')) : [];
    });
    if (found.join() !== digests.join()) throw new Error(`The images of ${id} are not those that were sent.`);
    return measured;
  } finally {
    await runtime.close();
  }
}
