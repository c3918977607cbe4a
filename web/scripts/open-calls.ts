import type { OpenCall } from '../../src/index.js';
import { isQueued } from '../../src/view/index.js';

interface MayWait {
  readonly approval?: object;
  readonly question?: object;
  readonly deferred?: object;
}

type Awaited = 'approval' | 'answer' | 'result';

/** What a script with these open calls waits for. It is undefined while its code or one of its tools runs. */
export function awaitedBy(open: Iterable<MayWait>): Awaited | undefined {
  let awaited: Awaited | undefined;
  for (const { approval, question, deferred } of open) {
    if (!approval && !question && !deferred) return undefined;
    if (approval) awaited = 'approval';
    else if (question && awaited !== 'approval') awaited = 'answer';
    else awaited ??= 'result';
  }
  return awaited;
}

/** How the calls of a status stand. A script and its calls count as one. */
export function countOpen(calls: readonly OpenCall[]): {
  running: number;
  queued: number;
  waiting: number;
  asks?: Awaited;
} {
  const ofScripts = new Map<string | undefined, OpenCall[]>();
  const counted: OpenCall[] = [];
  // A status lists a script before its calls.
  for (const call of calls) {
    if (call.script) ofScripts.set(call.callId, []);
    if (call.conversationId === undefined) (ofScripts.get(call.parent) ?? counted).push(call);
  }
  const waiting = counted.filter((call) => awaitedBy(ofScripts.get(call.callId) ?? [call])).length;
  const asks = awaitedBy(calls.filter(({ approval, question }) => approval ?? question));
  const queued = counted.filter((call) => !call.script && isQueued(call)).length;
  return { running: counted.length - waiting - queued, queued, waiting, asks };
}
