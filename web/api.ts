import { hasCode, messageOf } from '../src/base/errors.js';
import { localTimeZone } from '../src/base/time-zone.js';
import { newKey } from '../src/client/arguments.js';
import { PassingError } from '../src/client/failures.js';
import { Http } from '../src/client/http.js';
import { type ConversationApi, connect, type NewConversationOptions, readAttachment } from '../src/client/index.js';
import { type ConnectOptions, settingsOf } from '../src/client/settings.js';
import type { About } from '../src/interface/about.js';
import { noteAnswer, token } from './session.js';
import { isStoreDown, watchingStore } from './store-health.js';
import { noteServerTime } from './ui/server-clock.js';

const options: ConnectOptions = {
  url: '.',
  images: 'omit',
  // A button reports its failure at once, and the list and the outbox try again by themselves.
  retryMs: 0,
  headers: () => ({ Authorization: `Bearer ${token()}` }),
  async fetch(url, init) {
    const sentAt = Date.now();
    const response = await watchingStore(fetch(url, init));
    noteServerTime(response, sentAt);
    const sent = new Headers(init.headers).get('Authorization')?.slice('Bearer '.length);
    // Any other status may be a proxy's, which says nothing of the token.
    if (sent && (response.ok || response.status === 401)) noteAnswer(sent, response.ok);
    return response;
  },
};

export const client = connect(options);
const http = new Http(settingsOf(options));

/** The library's interface has no method for this route. */
export function readAbout(): Promise<About> {
  return http.json({ method: 'GET', path: 'about' });
}

/** A handle that resumes nothing until it is used, so that Stop does not first start the work that it ends. */
export function existing(id: string): Promise<ConversationApi> {
  return client.conversation(id, { create: false, resume: false });
}

/** Like `existing`, for a conversation that may be new. The model then reads times in the browser's zone. */
export function create(id: string, start: NewConversationOptions): Promise<ConversationApi> {
  const open = (timeZone?: string) => client.conversation(id, { ...start, timeZone, resume: false });
  // The server may not know a zone that is newer than its Node.
  return open(localTimeZone()).catch((error) => (hasCode(error, 'invalid_argument') ? open() : Promise.reject(error)));
}

/** A failure in words for the page. */
export function explain(error: unknown): string {
  const isSilent = hasCode(error, 'unreachable');
  if (isStoreDown() && (isSilent || hasCode(error, 'store_failed'))) return 'The database is down.';
  return isSilent ? 'The server cannot be reached.' : messageOf(error);
}

/** Whether another try may succeed. An answer that is not the server's, such as a proxy's own page, is no refusal. */
export function mayPass(error: unknown): boolean {
  return error instanceof PassingError || hasCode(error, 'bad_response');
}

/** The bytes of the file in a box. They get no media type: an import can claim one that would run as a script. */
export async function fileIn(id: string, boxId: number): Promise<Blob> {
  const [box] = await client.read(id, { after: boxId - 1, limit: 1 });
  const file = box && readAttachment(box);
  if (!file) throw new Error('The file is no longer there.');
  const bytes = file.kind === 'text' ? file.text : Uint8Array.from(atob(file.base64), (byte) => byte.charCodeAt(0));
  return new Blob([bytes], { type: 'application/octet-stream' });
}

export function newConversationId(): string {
  return `${new Date().toISOString().slice(0, 10)}-${newKey().slice(0, 8)}`;
}
