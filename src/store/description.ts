import { z } from 'zod';
import { hasCode, type MeanwhileError } from '../base/errors.js';
import { type CallControl, type Control, newControl, type Settings } from '../domain/control.js';
import { parseStored } from './damage.js';
import { inboxEntryOf } from './rows.js';
import type { Description, Origin } from './store.js';

const count = z.number();
const RecordShape = z.object({
  owed: z.boolean(),
  failures: count,
  stoppedAt: count,
  queued: count,
  usage: z.object({ inputTokens: count, cachedInputTokens: count, outputTokens: count }),
});
const SettingsShape = z.object({ title: z.string(), context: z.object({}) });
const CallShape = z.object({
  callId: z.string(),
  name: z.string(),
  boxId: count,
  phase: z.object({ kind: z.enum(['checking', 'awaitingApproval', 'queued', 'running', 'remote', 'parked']) }),
});
const ForkShape = z.object({ id: z.string(), at: count });

/** The parts of a description that are stored as JSON. `calls` are in the order of their boxes. */
export interface StoredParts {
  readonly record: string;
  readonly settings: string;
  readonly calls: readonly string[];
  readonly inbox: readonly [json: string, at: number][];
  readonly forkedFrom: string | null;
  readonly posted?: readonly string[] | null;
}

type Parsed = Pick<Description, 'control' | 'inbox' | 'forkedFrom' | 'posted' | 'damage'>;

/** A part that cannot be read is left out, and the conversation then shows as stalled, so that a list can still hold it. */
export function parseParts(stored: StoredParts): Parsed {
  let damage: MeanwhileError | undefined;
  function whole<T>(read: () => T): T[] {
    try {
      return [read()];
    } catch (error) {
      if (!hasCode(error, 'store_damaged')) throw error;
      damage ??= error;
      return [];
    }
  }
  const part = <T>(what: string, shape: z.ZodType, json: string) => whole(() => parseStored<T>(what, shape, json));

  const [record = newControl()] = part<Control>('its record', RecordShape, stored.record);
  const [settings = newControl().settings] = part<Settings>('its settings', SettingsShape, stored.settings);
  const calls = stored.calls.flatMap((json) => part<CallControl>('an open call', CallShape, json));
  const inbox = stored.inbox.flatMap((row) => whole(() => inboxEntryOf(row)));
  const [forkedFrom] =
    stored.forkedFrom === null ? [] : part<Origin['forkedFrom']>('its origin', ForkShape, stored.forkedFrom);
  const posted = stored.posted?.flatMap((json) => part<string | null>('a posted message', z.string().nullable(), json));

  const control = { ...record, settings, calls };
  const parsed = { control, inbox, ...(forkedFrom && { forkedFrom }) };
  if (!damage) return { ...parsed, ...(posted && { posted }) };
  const stall = { code: 'store_damaged', message: damage.message } as const;
  return { ...parsed, control: { ...control, stall, retry: undefined }, damage };
}
