import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { ChatBox } from '../../boxes/box.js';
import { writeCallEnd } from '../../boxes/call-end.js';
import { parseCallId, SESSION_BYTES } from '../../boxes/call-id.js';
import { HistoryError } from '../../boxes/ledger.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { ConversationState } from '../../state/conversation-state.js';
import { type Control, newControl } from '../../store/control.js';
import type { NewConversation, TimedBox } from '../../store/store.js';
import { failed } from '../../tools/outcome.js';
import { listIssues } from '../../tools/tool.js';
import { titleOf } from '../actor/commands.js';

/** What `export` wrote: whole, or in pieces as a file stream gives it. */
export type ExportedText = string | Uint8Array | AsyncIterable<string | Uint8Array>;

const Line = z.strictObject({
  id: z.int(),
  type: z.string(),
  contents: z.string(),
  hiddenType: z.string(),
  hiddenContents: z.string(),
});

/** A quiet conversation that starts with a copy of `history`. Its open calls are closed, never run. */
export function conversationFrom(
  history: readonly TimedBox[],
  at: number,
  { imported, utcOffsets }: Pick<Control, 'imported' | 'utcOffsets'> = {},
): NewConversation {
  const boxes = history.map(({ box }) => box);
  const firstCall = boxes.find((box) => readToolBox(box));
  const callId = firstCall && readToolBox(firstCall)?.callId;
  const session = parseCallId(callId ?? '')?.session ?? randomBytes(SESSION_BYTES).toString('hex');
  const state = ConversationState.recover(Buffer.from(session, 'hex'), boxes, false);
  for (const open of state.openCalls()) {
    const result = failed('This conversation is a copy, made while the call was open. It was not run here.');
    state.acceptToolReturnV2(open, result, writeCallEnd({ ending: 'unknown' }));
  }
  return {
    session,
    at,
    control: {
      ...newControl(),
      title: titleOf(boxes),
      utcOffsets,
      imported: imported && Math.min(imported, history.length),
    },
    boxes: state.boxes().map((box, index) => ({ box, time: history[index]?.time ?? { from: at, to: at } })),
  };
}

/** Reads and checks a whole export. Throws `invalid_history`, naming the first line that is wrong. */
export async function importedConversation(source: ExportedText, at: number): Promise<NewConversation> {
  const history: TimedBox[] = [];
  const lineOfBox: number[] = [];
  let line = 0;
  for await (const text of linesOf(source)) {
    line += 1;
    // Trimming takes a byte order mark and a carriage return too.
    if (!text.trim()) continue;
    history.push({ box: parseLine(text.trim(), line), time: { from: at, to: at } });
    lineOfBox.push(line);
  }
  try {
    return conversationFrom(history, at, { imported: history.length });
  } catch (error) {
    throw error instanceof HistoryError ? damaged(lineOfBox[error.position - 1] ?? 0, error.problem) : error;
  }
}

function damaged(line: number, problem: string): MeanwhileError {
  return new MeanwhileError('invalid_history', `Line ${line} is not valid: ${problem}. Nothing was imported.`);
}

function parseLine(text: string, line: number): ChatBox {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    if (text.includes('\r')) throw damaged(line, 'its lines end in a bare CR; save the file with LF or CRLF');
    throw damaged(line, `each line must hold one whole box as JSON (${messageOf(error)})`);
  }
  const { data, error } = Line.safeParse(value);
  if (error) throw damaged(line, `it is not a box as \`export\` writes it (${listIssues(error)})`);
  return data;
}

function isChunk(value: unknown): value is string | Uint8Array {
  return typeof value === 'string' || value instanceof Uint8Array;
}

async function* linesOf(source: ExportedText): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let line = 1;
  let rest = '';
  const decode = (bytes?: Uint8Array) => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw damaged(line, 'it is not UTF-8 text; save the file as UTF-8');
    }
  };
  for await (const chunk of isChunk(source) || !(Symbol.asyncIterator in Object(source)) ? [source] : source) {
    if (!isChunk(chunk)) {
      throw new MeanwhileError(
        'invalid_argument',
        'An import takes what `export` wrote: text, bytes, or a stream of either.',
      );
    }
    // Split before decoding, so that bad bytes are blamed on their own line.
    for (let start = 0; start < chunk.length; ) {
      const found = typeof chunk === 'string' ? chunk.indexOf('\n', start) : chunk.indexOf(10, start);
      const end = found < 0 ? chunk.length : found + 1;
      rest += typeof chunk === 'string' ? chunk.slice(start, end) : decode(chunk.subarray(start, end));
      start = end;
      if (found < 0) break;
      yield rest;
      rest = '';
      line += 1;
    }
  }
  yield rest + decode();
}
