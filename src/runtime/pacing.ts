import { SYSTEM_MESSAGE, USER_MESSAGE } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Wave } from '../codex/shim.js';
import type { BoxValue } from '../state/values.js';
import type { CallControl } from '../store/control.js';
import type { Snapshot } from '../store/store.js';
import { findCall } from './call-records.js';
import { within } from './clock.js';
import type { Environment } from './environment.js';
import type { Journal } from './journal.js';

// Every model request costs the user money, so these short waits let results that land together share one.

/** A broken stream is silent while a call is held, so the wait for a response's end must be bounded. */
const RESPONSE_END_MS = 3000;
const GRACE_MS = 100;
const GATHER_MS = 30;
/** The longest hold, in model responses. A request made now would keep a result waiting for one anyway. */
const HOLD_RESPONSES = 1.5;
/** A response that took minutes says little about the next, in which the model may have other work to start. */
const MAX_HOLD_MS = 10_000;

interface ModelResponse {
  /** When the model was asked for it. */
  readonly askedAt: number;
  readonly calls: readonly CallControl[];
}

/** How long a call may keep the next request back, counted from the response's end. */
interface Patience {
  /** Even if other results are waiting. */
  readonly graceMs: number;
  /** Only while there is nothing new to tell the model. */
  readonly holdMs: number;
}

/**
 * Holds a wave until its response has ended, the quick calls have had their grace, and a result that is due soon has
 * come. Returns whether it falls to this wave to flush the mailbox.
 */
export async function holdWave(
  env: Environment,
  journal: Journal,
  wave: Wave<BoxValue>,
  { askedAt, calls }: ModelResponse,
  signal: AbortSignal,
): Promise<boolean> {
  if ((await within(env.clock, RESPONSE_END_MS, wave.next)) === 'laterCall') return false;
  if (!(await within(env.clock, RESPONSE_END_MS, wave.held))) return false;

  const ended = env.clock.now();
  const responseMs = ended - askedAt;
  // The response's deadline runs until the wave is answered, and our own wait must not use it up.
  const spareMs = (env.limits.responseMs - responseMs) / 2;
  // The clock can be set back, which must not lengthen a wait.
  const left = (ms: number) => Math.max(0, Math.min(ms, spareMs) - Math.max(0, env.clock.now() - ended));
  const waits = calls.map(({ callId, name }) => ({ callId, ...patienceFor(env, name, responseMs) }));
  for (const { callId, graceMs } of waits) {
    await journal.until((stored) => !isRunning(stored, callId) || hasMessage(stored), signal, left(graceMs));
  }

  const hasNews = ({ inbox }: Snapshot) => inbox.length > 0;
  if (hasNews(journal.stored)) return true;
  for (const { callId, holdMs } of waits) {
    await journal.until((stored) => !isRunning(stored, callId) || hasNews(stored), signal, left(holdMs));
  }
  if (hasNews(journal.stored)) await gather(journal, signal);
  return true;
}

/** Goes by the tool's own setting if it has one, and otherwise by how long its latest calls took. */
function patienceFor({ toolbox, toolTimes }: Environment, name: string, responseMs: number): Patience {
  const tool = toolbox.find(name);
  const times = tool && tool.graceMs === undefined ? toolTimes.of(tool) : [];
  if (times.length === 0) return { graceMs: tool?.graceMs ?? GRACE_MS, holdMs: 0 };
  const limit = Math.min(responseMs * HOLD_RESPONSES, MAX_HOLD_MS);
  const soon = times.filter((ms) => ms <= limit);
  return {
    graceMs: Math.min(...times) <= GRACE_MS ? GRACE_MS : 0,
    holdMs: soon.length * 2 >= times.length ? Math.min(limit, 2 * Math.max(...soon)) : 0,
  };
}

function isRunning({ control }: Snapshot, callId: ToolCallId): boolean {
  const call = findCall(control, callId);
  return call !== undefined && call.gate?.kind !== 'asked';
}

function hasMessage({ inbox }: Snapshot): boolean {
  return inbox.some(({ box }) => box.type === USER_MESSAGE || box.type === SYSTEM_MESSAGE);
}

/** Before a request that a result has set off, gives the other running calls a moment to land. A user never waits. */
export function gather(journal: Journal, signal: AbortSignal): Promise<void> {
  // A message sets the count of requests back to zero.
  return journal.until(({ control }) => control.calls.length === 0 || control.requests === 0, signal, GATHER_MS);
}
