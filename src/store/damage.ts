import { hasCode, MeanwhileError, messageOf } from '../base/errors.js';
import { unseal } from './checksum.js';

/** SQLite's codes for a damaged file, and PostgreSQL's for a damaged table or index. */
const DAMAGE_CODES = /^(?:SQLITE_CORRUPT|SQLITE_NOTADB|XX00[12])/;

/** Told of each damaged row that a read leaves out. Without one, the read rejects with `store_damaged`. */
export type OnDamage = (problem: string) => void;

export class DamageError extends MeanwhileError {
  /** Which part of the conversation is damaged, such as "box 3 is not as it was written". */
  readonly problem: string;

  constructor(problem: string, id: string) {
    const advice = 'Run `meanwhile doctor`, which says how to export what is whole and import it again.';
    super('store_damaged', `The conversation ${JSON.stringify(id)} is damaged: ${problem}. ${advice}`);
    this.problem = problem;
  }
}

export function damaged(problem: string, id: string): DamageError {
  return new DamageError(problem, id);
}

/** The problem with a record that fails its checksum. */
export function changed(what: string): string {
  return `${what} is not as it was written`;
}

/** The text that was sealed. Throws `store_damaged`, naming `what` in the conversation `id`, if it has changed. */
export function verified(id: string, what: string, stored: string, seed?: number): string {
  const text = unseal(stored, seed);
  if (text === undefined) throw damaged(changed(what), id);
  return text;
}

/** What `read` returns, or `undefined` if it finds damage. */
export function ifWhole<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, 'store_damaged')) return undefined;
    throw error;
  }
}

export function isDamage(driverError: unknown): boolean {
  return driverError instanceof Error && 'code' in driverError && DAMAGE_CODES.test(String(driverError.code));
}

export function damagedStore(where: string, problem: string, cause?: unknown): MeanwhileError {
  const advice =
    'Restore a backup, or export what is whole into a new data folder: `meanwhile doctor --salvage FOLDER`.';
  return new MeanwhileError('store_damaged', `The store at ${where} is damaged: ${problem}. ${advice}`, { cause });
}

/** Gives a driver's error our code, and says where it happened. */
export function storeError(where: string, cause: unknown): MeanwhileError {
  if (cause instanceof MeanwhileError) return cause;
  if (isDamage(cause)) return damagedStore(where, messageOf(cause), cause);
  const advice = 'Check that it can be reached and written, and has free space.';
  return new MeanwhileError('store_failed', `The store at ${where} failed: ${messageOf(cause)}. ${advice}`, { cause });
}
