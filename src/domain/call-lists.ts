// A list of open calls is never changed in place, and the next list shares the records that have stayed the same. Each write
// makes a new list, so these keep a write cheap when thousands of calls are open.

/** One call in two lists. A new call has no `before`, and one that has ended has no `after`. */
export interface CallChange<Call> {
  readonly before?: Call;
  readonly after?: Call;
}

/** The calls whose records are not the same objects in both lists. It is fastest for lists in the same order. */
export function callChanges<Call extends { readonly callId: string }>(
  before: readonly Call[],
  after: readonly Call[],
): CallChange<Call>[] {
  const changes: CallChange<Call>[] = [];
  if (before === after) return changes;
  const passed = new Map<string, Call>();
  let next = 0;
  for (const call of before) {
    const other = after[next];
    if (other === call) next += 1;
    else if (other?.callId !== call.callId) passed.set(call.callId, call);
    else changes.push({ before: call, after: after[next++] });
  }
  for (const call of after.slice(next)) {
    const earlier = passed.get(call.callId);
    passed.delete(call.callId);
    if (earlier !== call) changes.push({ before: earlier, after: call });
  }
  for (const call of passed.values()) changes.push({ before: call });
  return changes;
}

/** The least value of the calls in a list, and how many of them have it. */
interface Least {
  readonly value: number;
  readonly count: number;
}

type CarryOver = (from: readonly unknown[], to: readonly unknown[], index: number) => void;

/** One for each function that `leastOf` has made. */
const carryOvers: CarryOver[] = [];

/**
 * Makes a function that gives the least value of a list's calls, or `Infinity`. It reads a list once, and seldom reads one
 * that `withCallReplaced` has made. Call it only at the top level of a module.
 */
export function leastOf<Call>(measure: (call: Call) => number | undefined): (calls: readonly Call[]) => number {
  const known = new WeakMap<readonly unknown[], Least>();
  const add = (least: Least, call: unknown): Least => {
    const value = measure(call as Call) ?? Infinity;
    if (value === Infinity || value > least.value) return least;
    return { value, count: value === least.value ? least.count + 1 : 1 };
  };
  carryOvers.push((from, to, index) => {
    let least = known.get(from);
    if (!least) return;
    if (measure(from[index] as Call) === least.value) least = { ...least, count: least.count - 1 };
    if (to.length === from.length) least = add(least, to[index]);
    if (least.count > 0 || least.value === Infinity) known.set(to, least);
  });
  return (calls) => {
    const least = known.get(calls) ?? calls.reduce<Least>(add, { value: Infinity, count: 0 });
    known.set(calls, least);
    return least.value;
  };
}

/** Like `leastOf`, for whether any call passes a test. */
export function someCall<Call>(test: (call: Call) => unknown): (calls: readonly Call[]) => boolean {
  const least = leastOf((call: Call) => (test(call) ? 0 : undefined));
  return (calls) => least(calls) === 0;
}

/** A list with `call` in place of the one at `index`, or without that one. */
export function withCallReplaced<Call>(calls: readonly Call[], index: number, call?: Call): readonly Call[] {
  const edited = call ? calls.with(index, call) : calls.toSpliced(index, 1);
  for (const carryOver of carryOvers) carryOver(calls, edited, index);
  return edited;
}
