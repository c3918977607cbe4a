import { type ErrorCode, hasCode, MeanwhileError, messageOf } from '../../base/errors.js';
import type { Retry } from '../../view/index.js';
import { duration, note, shellWord } from './terminal.js';

const WRONG_USAGE = new Set<ErrorCode>(['invalid_argument', 'invalid_tool', 'unknown_agent']);

export function usageError(message: string, cause?: unknown): MeanwhileError {
  return new MeanwhileError('invalid_argument', message, { cause });
}

/** Says that a failed turn will be tried again, and how soon. */
export function retryText({ code, at }: Retry, now: number): string {
  if (code === 'store_failed') return 'Tools go on, and the work resumes by itself once the store can be written.';
  const when = at > now ? `in ${duration(Math.ceil((at - now) / 1000) * 1000)}` : 'now';
  return `The turn failed (${code}). Trying again ${when}.`;
}

/** Tells the user of an error, and returns the exit code for it. */
export function report(error: unknown): number {
  if (!(error instanceof MeanwhileError)) {
    note(`meanwhile: ${(error instanceof Error && error.stack) || messageOf(error)}`);
    return 1;
  }
  note(`meanwhile: ${error.message} [${error.code}]`);
  return WRONG_USAGE.has(error.code) ? 2 : 1;
}

/** Names the command that goes on with a conversation, which needs its tools again. */
export function resumeCommand(id: string): string {
  return `\`meanwhile run --conversation ${shellWord(id)}\` with its usual flags`;
}

/** The flags that say where a conversation is kept. */
type Location = Readonly<Partial<Record<'data' | 'store' | 'server', string>>>;

/** The command that finds this conversation again. */
export function attachCommand(command: 'chat' | 'run', id: string, location: Location): string {
  return commandLine([command, '--conversation', id], location);
}

/** A command for the user to run on the same store. A store's URL can hold a password, so it is not printed. */
export function commandLine(words: readonly string[], { data, store, server }: Location): string {
  const where = [...(data ? ['--data', data] : []), ...(server ? ['--server', server] : [])];
  return `meanwhile ${[...words, ...where].map(shellWord).join(' ')}${store ? ' --store URL' : ''}`;
}

/** Tells the user why a conversation has stalled, and how to go on. */
export function reportStall(error: unknown, id: string): void {
  process.exitCode = report(error);
  if (hasCode(error, 'store_damaged')) return;
  const remedy = hasCode(error, 'budget_exceeded') ? 'a larger --budget' : '--retry';
  const lead = hasCode(error, 'restored') ? 'To go on' : 'Nothing is lost. To try again';
  note(`${lead}, use ${resumeCommand(id)}, ${remedy} and no prompt.`);
}
