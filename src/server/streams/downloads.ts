import pLimit, { type LimitFunction } from 'p-limit';
import { type StoredAttachment, savedName } from '../../boxes/attachment.js';
import { readAttachment } from '../../state/index.js';
import { Problem } from '../errors.js';
import type { RequestRuntime } from '../request-runtime.js';
import { pacedBody } from './body.js';
import { boxesIn } from './box-list.js';

/** An imported history can claim any media type. Only these, which cannot hold a script, are sent as the Content-Type. */
export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
/** A larger file is shared by the responses that send it. */
const OWN_BYTES = 128_000;

/** An export holds its own copy of the box that it is at, so only a few of one conversation run at a time. */
const EXPORTS_AT_ONCE = 2;

const exporting = new Map<string, LimitFunction>();
const beingSent = new WeakMap<object, WeakRef<Buffer>>();

export function exportResponse(id: string, lines: AsyncIterable<string>): Response {
  const body = pacedBody(async function* (signal) {
    const release = await exportSlot(id);
    signal.addEventListener('abort', () => release());
    try {
      if (!signal.aborted) for await (const line of lines) yield [line];
    } finally {
      release();
    }
  });
  return new Response(body, { headers: headersOf(`${id}.jsonl`, 'application/x-ndjson') });
}

/** Resolves, once the conversation has a free slot, with the function that frees it again. */
function exportSlot(id: string): Promise<() => void> {
  const limit = exporting.get(id) ?? pLimit(EXPORTS_AT_ONCE);
  exporting.set(id, limit);
  return new Promise((granted) => {
    void limit(() => new Promise<void>(granted)).then(() => {
      if (limit.activeCount === 0 && exporting.get(id) === limit) exporting.delete(id);
    });
  });
}

export async function attachmentResponse(runtime: RequestRuntime, id: string, boxId: number): Promise<Response> {
  const [found] = await runtime.read(id, { after: boxId - 1, limit: 1 });
  const file = found && readAttachment(found);
  if (!file) throw new Problem('not_found', `This conversation has no attachment in box ${boxId}.`);
  const imageType = IMAGE_TYPES.includes(file.mediaType) ? file.mediaType : 'application/octet-stream';
  const bytes = bytesOf(file);
  const headers = {
    ...headersOf(savedName(file), file.kind === 'text' ? 'text/plain; charset=utf-8' : imageType),
    'Content-Length': `${bytes.length}`,
  };
  return new Response(bytes.length > OWN_BYTES ? sharedFile(runtime, id, boxId) : bytes, { headers });
}

function sharedFile(runtime: RequestRuntime, id: string, boxId: number): ReadableStream<Uint8Array> {
  return pacedBody(async function* () {
    for await (const { box } of boxesIn(runtime, { id, after: boxId - 1, through: boxId })) {
      const bytes = beingSent.get(box)?.deref() ?? bytesOf(readAttachment(box) as StoredAttachment);
      beingSent.set(box, new WeakRef(bytes));
      yield [bytes];
    }
  });
}

function bytesOf(file: StoredAttachment): Buffer<ArrayBuffer> {
  return file.kind === 'text' ? Buffer.from(file.text) : Buffer.from(file.base64, 'base64');
}

function headersOf(name: string, type: string): Record<string, string> {
  const encoded = encodeURIComponent(name.toWellFormed()).replace(/['()*]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
  return { 'Content-Type': type, 'Content-Disposition': `attachment; filename*=UTF-8''${encoded}` };
}
