import type { Call } from './call.js';
import type { Ledger } from './ledger.js';
import type { Script } from './script.js';

/** A script's result counts its calls truly, and names each that the model must know of. */
export function checkAccount(ledger: Ledger, script: Script, { status, text }: NonNullable<Call['result']>): void {
  const { calls } = script;
  const require = (holds: boolean, what: string) =>
    ledger.require(holds, 'account', `the result of ${script.call.label} does not give ${what}: ${text}`);
  const [, total = '0', tools = '', standings = ''] =
    /^The script made (\d+) calls? \((.*)\): (.*)\.$/m.exec(text) ?? [];
  require(calls.length > 0 ? Number(total) === calls.length : /^The script made no call\.$/m.test(text), 'its count');
  for (const [told, words] of [
    [tools, calls.map(({ name }) => name)],
    [standings, calls.map(standingOf)],
  ] as const)
    require(told.endsWith('others') || `${told.split(', ').sort()}` === `${tally(words)}`, `${tally(words)}`);

  const lists = {
    Denied: calls.filter(({ result }) => result?.ending === 'denied'),
    'In doubt': calls.filter(({ isInDoubt }) => isInDoubt),
    'Still open': calls.filter(({ result }) => !result),
    'These succeeded earlier': script.unusedSuccesses(),
  };
  for (const [label, listed] of Object.entries(lists)) {
    const told =
      new RegExp(`^${label}.*:((?:\n- .*)+)`, 'm')
        .exec(text)?.[1]
        ?.replace(/, because .*/g, '')
        .split('\n- ')
        .slice(1) ?? [];
    const lines = listed.map(({ id, name, input, result }) => `${result ? '' : `${id}: `}${name} ${input}`);
    const isCut = told.some((line) => line.endsWith('…') || line.startsWith('and '));
    require(isCut || `${told.sort()}` === `${lines.sort()}`, `the list "${label}"`);
  }
  for (const { name, input, edit, result } of calls)
    require(!edit ||
      !result ||
      text.includes('…') ||
      text.includes(`- ${name} ${input} ran as ${edit}`), `the edit ${edit}`);
  require(status === 'ok' || text.includes(`"reuse": ${script.boxId}.`), 'the box to reuse');
}

function standingOf({ result, isInDoubt }: Call): string {
  if (!result) return 'open';
  if (isInDoubt) return 'in doubt';
  if (result.reused) return 'reused';
  return result.neverStarted && result.ending !== 'failed' ? 'never started' : result.ending;
}

function tally(words: readonly string[]): string[] {
  return [...new Set(words)].map((word) => `${words.filter((each) => each === word).length} ${word}`).sort();
}
