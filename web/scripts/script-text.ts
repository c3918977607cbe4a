import { GAP, LABELS, REUSE_ADVICE } from '../../src/state/script-account.js';

const GIST_CHARS = 120;
const QUOTE = '> ';
const SECTIONS = new Map<string, 'printed' | 'returned'>([
  [LABELS.printed, 'printed'],
  [LABELS.printedSoFar, 'printed'],
  [LABELS.returned, 'returned'],
]);

export interface Sections {
  readonly printed: string;
  readonly returned: string;
  /** The runtime's own words: what went wrong, and the account of the calls. */
  readonly account: string;
}

/** A script's code on one line. */
export function codeGist(code: string): string {
  const line = code.trim().replace(/[ \t\r\n]+/g, ' ');
  return line.slice(0, GIST_CHARS).toWellFormed() + (line.length > GIST_CHARS ? '…' : '');
}

/** Divides a script's result. Every line that the script wrote is quoted there, so none can pass for a label. */
export function sectionsOf(result: string): Sections {
  const lines: Record<keyof Sections, string[]> = { printed: [], returned: [], account: [] };
  let section: keyof Sections = 'account';
  for (const line of result.split('\n')) {
    if (line.startsWith(REUSE_ADVICE)) continue;
    const label = SECTIONS.get(line);
    // The gap in a long text can begin right after the sign.
    const isQuoted = line.startsWith(QUOTE.trim());
    if (!isQuoted && !GAP.test(line)) section = label ?? 'account';
    if (!label) lines[section].push(isQuoted && section !== 'account' ? line.slice(QUOTE.length) : line);
  }
  return { printed: lines.printed.join('\n'), returned: lines.returned.join('\n'), account: lines.account.join('\n') };
}

/** What a closed card shows of a script's result. */
export function scriptLine(result: string, status: 'ok' | 'error'): string {
  const { printed, returned, account } = sectionsOf(result);
  if (status === 'ok') return (returned || (printed.trimEnd().split('\n').at(-1) ?? '')).slice(0, 300);
  const [problem = '', error = ''] = account.split('\n');
  return (error.startsWith(QUOTE) ? `${problem} ${error.slice(QUOTE.length)}` : problem).slice(0, 300);
}
