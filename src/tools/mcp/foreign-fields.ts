// An entry may hold other clients' settings, so an unknown field is ignored. The exception is one that its writer relies on
// for protection, since the server would then run with less of it than was asked for.
import { isDeepStrictEqual } from 'node:util';

/** Other clients' fields that restrict a server, each with the values that restrict nothing. */
const RESTRICTIONS: Record<string, readonly unknown[]> = {
  sandboxEnabled: [false],
  sandbox: [false, {}],
  enabled: [true],
  tools: [['*'], '*'],
  includeTools: [],
  allowedTools: [['*']],
  enabledTools: [],
  excludeTools: [[]],
  disabledTools: [[]],
  blockedTools: [[]],
  requireApproval: [false, 'never'],
};

/** Why an entry's unknown fields cannot be ignored, if they cannot. `protecting` names our own fields that restrict. */
export function ignoredProtection(entry: object, protecting: readonly string[]): string | undefined {
  for (const [field, value] of Object.entries(entry)) {
    if (value == null || protecting.includes(field)) continue;
    const [, harmless] = Object.entries(RESTRICTIONS).find(([name]) => plain(name) === plain(field)) ?? [];
    if (harmless?.some((each) => isDeepStrictEqual(each, value))) continue;
    if (harmless) {
      const remedy = plain(field) === 'enabled' ? 'Write "disabled": true' : 'Remove it to use the server without it';
      return `${field}: this restriction is not supported. ${remedy}`;
    }
    const meant = protecting.find((name) => isOneSlipFrom(plain(field), plain(name)));
    if (meant) return `${JSON.stringify(field)} is not a field. Write ${meant}`;
  }
  return undefined;
}

function plain(field: string): string {
  return field.toLowerCase().replace(/[-_\s]/g, '');
}

/** Whether two words are equal, but for one letter that is added, missing or wrong, or two that are swapped. */
function isOneSlipFrom(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const agreeAfter = (inA: number, inB: number) => a.slice(at + inA) === b.slice(at + inB);
  const isSwap = a[at] === b[at + 1] && a[at + 1] === b[at] && agreeAfter(2, 2);
  return isSwap || agreeAfter(1, 1) || agreeAfter(1, 0) || agreeAfter(0, 1);
}
