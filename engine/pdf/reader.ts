// The thread that turns one PDF into text.
import { parentPort, workerData } from 'node:worker_threads';
import { getDocumentProxy } from 'unpdf';
import type { PdfJob, PdfReply } from '../../src/tools/files/pdf-protocol.js';

type Document = Awaited<ReturnType<typeof getDocumentProxy>>;

interface Annotation {
  readonly fieldName?: string;
  readonly alternativeText?: string;
  readonly fieldValue?: unknown;
  readonly subtype?: string;
  readonly contentsObj?: { readonly str: string };
}

const DAMAGED = '(A part of this page is damaged, so text may be missing.)';
const UNREADABLE_FONT =
  '(Text in a font that cannot be decoded is left out, here and wherever else that font is used.)';

/**
 * PDF.js goes on after such a fault with less text, and tells of it only in a warning. Its strict mode refuses many
 * files that every viewer shows.
 */
const LOSSES = [
  [
    /ignoring errors|ignoring XObject|Invalid stream|Filter ".*" is not supported|Unterminated|Unknown command/,
    DAMAGED,
  ],
  [/translateFont failed|preEvaluateFont failed|Font ".*" is not available/, UNREADABLE_FONT],
] as const;

const notes = new Set<string>();
console.warn = (warning: unknown) => {
  for (const [pattern, note] of LOSSES) if (pattern.test(String(warning))) notes.add(note);
};

// An unused part of a document can fail with nobody waiting for it.
process.on('unhandledRejection', () => {});

async function read({ bytes, maxChars }: PdfJob): Promise<PdfReply> {
  // PDF.js would give the pages that it finds in half a file, as if they were all.
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (file.lastIndexOf('%%EOF') <= file.lastIndexOf('endobj')) return { type: 'damaged', cause: 'it is cut short' };
  const document = await getDocumentProxy(new Uint8Array(bytes), { useSystemFonts: false });
  const { numPages: pages } = document;
  const parts: string[] = [];
  let [chars, hasText, hasFault] = [0, false, false];
  for (let page = 1; page <= pages; page += 1) {
    notes.clear();
    const text = await textOfPage(document, page).catch(() => void notes.add(DAMAGED));
    hasText ||= Boolean(text);
    hasFault ||= notes.size > 0;
    const body = [text, ...notes].filter(Boolean).join('\n') || '(This page has no text.)';
    const part = `[Page ${page} of ${pages}]\n${body}\n${page < pages ? '\n' : ''}`;
    parts.push(part);
    chars += part.length;
    if (chars > maxChars) return { type: 'tooLong', page, pages };
  }
  if (hasText) return { type: 'text', text: parts.join('') };
  if (hasFault) return { type: 'damaged', cause: 'its pages or their fonts cannot be decoded' };
  const counted = pages === 1 ? '1 page' : `${pages} pages`;
  return {
    type: 'text',
    text: `(This PDF has ${counted} and no text. It may be a scan. Its pictures are not read.)\n`,
  };
}

async function textOfPage(document: Document, number: number): Promise<string> {
  const page = await document.getPage(number);
  const { items } = await page.getTextContent();
  const printed = items.map((item) => ('str' in item ? item.str + (item.hasEOL ? '\n' : '') : '')).join('');
  const annotations: Annotation[] = await page.getAnnotations();
  page.cleanup();
  const text = [printed.trim(), ...new Set(annotations.flatMap(linesOf))].join('\n');
  return text.replace(/\r\n?/g, '\n').replaceAll('\0', '\uFFFD').toWellFormed().trim();
}

/** What somebody has typed into a form or a comment is no part of the page's own text. */
function linesOf({ fieldName, alternativeText, fieldValue, subtype, contentsObj }: Annotation): string[] {
  const value = [fieldValue ?? []].flat().join(', ');
  if (value) return [`[Field] ${alternativeText || fieldName}: ${value}`];
  return contentsObj?.str && subtype !== 'Popup' && subtype !== 'Link' ? [`[Comment] ${contentsObj.str}`] : [];
}

function replyTo({ name, message }: Error): PdfReply {
  if (name === 'PasswordException' || /encryption|crypto/i.test(message)) return { type: 'encrypted' };
  return { type: 'damaged', cause: String(message).slice(0, 200).replace(/\.$/, '') };
}

void read(workerData as PdfJob)
  .catch(replyTo)
  .then((reply) => parentPort?.postMessage(reply));
