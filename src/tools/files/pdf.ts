// A PDF of a few kilobytes can unpack to gigabytes. Node limits only a thread's heap and not its buffers, so each PDF is
// read in a process of its own.
import { spawn } from 'node:child_process';
import { constants, setPriority } from 'node:os';
import pLimit from 'p-limit';
import { MeanwhileError } from '../../base/errors.js';
import installed from '../../installed.cjs';
import type { PdfReply, PdfRequest } from './pdf-protocol.js';

const READ_MS = 60_000;
const MEMORY_BYTES = 512 << 20;
const AT_ONCE = 4;

const inTurn = pLimit(AT_ONCE);

export interface PdfOptions {
  /** What an error's message starts with. */
  readonly subject: string;
  readonly maxChars: number;
  /** How an error names `maxChars`. */
  readonly limit: string;
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
  readonly memoryBytes?: number;
}

/**
 * A PDF's text, with a heading for each page. A note stands in for what has no text or cannot be read. Rejects with
 * `invalid_argument` if the file is damaged or needs a password, and with `limit_exceeded` if it is too large to read.
 */
export async function pdfText(bytes: Uint8Array, options: PdfOptions): Promise<string> {
  const { subject, maxChars, limit, signal, timeoutMs = READ_MS, memoryBytes = MEMORY_BYTES } = options;
  const reply = await inTurn(() => readInProcess({ bytes, maxChars, memoryBytes }, timeoutMs, signal));
  const tooLarge = (problem: string) =>
    new MeanwhileError('limit_exceeded', `${subject} is too large a PDF: ${problem}. Split it into parts.`);
  switch (reply?.type) {
    case 'text':
      return reply.text;
    case 'damaged':
      throw new MeanwhileError('invalid_argument', `${subject} is a damaged PDF: ${reply.cause}.`);
    case 'encrypted':
      throw new MeanwhileError('invalid_argument', `${subject} is an encrypted PDF. Save a copy with no password.`);
    case 'tooLong':
      throw tooLarge(`by page ${reply.page} of ${reply.pages}, its text is over ${limit}`);
    case 'memory':
      throw tooLarge(`reading it takes over ${memoryBytes >> 20} MiB of memory`);
    case 'failed':
      throw new MeanwhileError(
        'internal',
        `${subject} is a PDF, and the process that reads it failed: ${reply.cause}.`,
      );
    case undefined:
      signal?.throwIfAborted();
      throw tooLarge(`reading it takes over ${timeoutMs / 1000} s`);
  }
}

/** Resolves with nothing if the time runs out or the signal aborts. */
async function readInProcess(job: Omit<PdfRequest, 'reader'>, timeoutMs: number, signal?: AbortSignal) {
  if (signal?.aborted) return undefined;
  const { main, reader } = installed.pdfSources();
  // With no environment, it has none of the host's secrets, and loads none of the modules that NODE_OPTIONS names.
  const child = spawn(process.execPath, ['--eval', main], {
    env: {},
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
    // Ctrl+C reaches the host alone, which may let the call finish. The process ends by itself when the host does.
    detached: true,
    windowsHide: true,
  });
  let giveUp = () => {};
  const replied = new Promise<PdfReply | undefined>((resolve) => {
    giveUp = () => resolve(undefined);
    child.on('message', (reply: PdfReply) => resolve(reply));
    child.on('error', (error) => resolve({ type: 'failed', cause: error.message }));
    child.on('close', (code, killed) =>
      resolve({ type: 'failed', cause: `it ended with ${killed ?? `code ${code}`}` }),
    );
  });
  const timer = setTimeout(giveUp, timeoutMs);
  signal?.addEventListener('abort', giveUp);
  try {
    if (child.pid !== undefined) {
      lowerPriority(child.pid);
      child.send({ ...job, reader } satisfies PdfRequest);
    }
    return await replied;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', giveUp);
    child.kill('SIGKILL');
  }
}

/** Where processors are few, conversations go first. */
function lowerPriority(pid: number): void {
  try {
    setPriority(pid, constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // The host's own priority is lower still.
  }
}
