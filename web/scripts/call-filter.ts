import { wasStopped } from '../../src/view/call.js';
import type { Call, WholeCall } from '../../src/view/index.js';

export const STATES = {
  All: () => true,
  Open: ({ result }) => !result,
  Done: ({ result }) => result?.ending === 'done',
  Failed: ({ result }) => result !== undefined && result.ending !== 'done' && !wasStopped({ result }),
  Stopped: wasStopped,
} satisfies Record<string, (call: Call) => boolean>;

export interface CallFilter {
  readonly state: keyof typeof STATES;
  /** Each of its words must be in a call's name or its arguments, in any case. */
  readonly search: string;
}

/** Whether the view has the call's Tool Call box. For a moment it can know a call only from the status. */
export function isWhole(call: Call): call is WholeCall {
  return call.arguments !== undefined;
}

export function filterCalls(calls: readonly Call[], { state, search }: CallFilter): WholeCall[] {
  const hasState: (call: Call) => boolean = STATES[state];
  const words = search.split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i'));
  return calls.filter(
    (call): call is WholeCall =>
      isWhole(call) && hasState(call) && patterns.every((word) => word.test(call.name) || word.test(call.arguments)),
  );
}
