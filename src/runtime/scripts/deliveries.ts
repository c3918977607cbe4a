import { withLargeIntegersQuoted } from '../../base/json-text.js';
import { readAttachment, readFileReference } from '../../boxes/attachment.js';
import { omittedChars } from '../../boxes/shortened.js';
import { restoreFile } from '../../domain/files.js';
import { splitFile } from '../../domain/long-texts.js';
import type { Delivered, Delivery } from '../../engines/protocol.js';
import type { LoggedResult } from '../../state/script-log.js';
import { clockAfter } from './earlier-order.js';

/** A replay goes in parts, between which the other scripts of the thread take their turns. */
const MOST_DELIVERIES = 200;
const MOST_CHARS = 1_000_000;

/** Gives a file of the conversation. It rejects if the file is gone or damaged. */
export type FileReader = (digest: string) => Promise<string>;

/** The results from `from` on, and before `to`, as far as they fit one request. */
export function nextResults(results: readonly LoggedResult[], from: number, to: number): LoggedResult[] {
  const next: LoggedResult[] = [];
  let chars = 0;
  for (const result of results.slice(from, Math.min(to, from + MOST_DELIVERIES))) {
    next.push(result);
    chars += result.chars;
    if (chars > MOST_CHARS) break;
  }
  return next;
}

export function isWhole({ apart, attachments }: LoggedResult): boolean {
  return !apart && attachments.every((box) => omittedChars(box) === 0);
}

/** The result with the texts that are stored apart. Its pictures stay references. */
export async function wholeResult(result: LoggedResult, read: FileReader): Promise<LoggedResult> {
  const { apart, end } = result;
  const attachments = [];
  for (const box of result.attachments) attachments.push(readFileReference(box) ? box : await restoreFile(box, read));
  if (!apart) return { ...result, attachments };
  const { text, value } = splitFile(apart, await read(apart.digest));
  return { ...result, text, apart: undefined, end: value ? { ...end, value } : end, attachments };
}

export function deliveryOf(result: LoggedResult): Delivery {
  return { index: result.call.step.index, at: clockAfter(result), json: jsonOf(result) };
}

/** It is made from what is stored and nothing else, so that a first run and a replay are given the same. */
function jsonOf({ call, status, text, end, attachments }: LoggedResult): string {
  const images = attachments.flatMap((box, place) =>
    readFileReference(box) ? { picture: `${call.step.index}:${place}` } : [],
  );
  const files = attachments
    .map(readAttachment)
    .flatMap((file) => (file?.kind === 'text' ? { name: file.name, text: file.text } : []));
  const json = status === 'error' ? end.value : end.json ? text : undefined;
  const fields = JSON.stringify({
    ...(status === 'error'
      ? { failure: { message: text, ending: end.ending, expired: end.decision?.expired } }
      : !end.json && { value: text }),
    ...(images.length > 0 && { images }),
    ...(files.length > 0 && { files }),
  } satisfies Delivered);
  return json ? `${fields.slice(0, -1)}${fields === '{}' ? '' : ','}"value":${withLargeIntegersQuoted(json)}}` : fields;
}
