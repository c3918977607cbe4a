import { z } from 'zod';
import { hasCode, type MeanwhileError } from '../base/errors.js';
import { parseCallId } from '../boxes/call-id.js';
import type { CallRecord } from '../domain/calls.js';
import { type Control, newControl, type Settings } from '../domain/control.js';
import type { Overview } from '../domain/overview.js';
import { parseStored } from './damage.js';
import { inboxEntryOf } from './rows.js';
import type { Description, Origin } from './store.js';

const count = z.number();
const CallIds = z.array(z.object({ callId: z.string() }));

// These cover what is read to tell where a conversation stands, so that one damaged row cannot fail a whole list.
export const RecordShape = z.object({
  owed: z.boolean(),
  failures: count,
  queued: count,
  usage: z.object({ inputTokens: count, cachedInputTokens: count, outputTokens: count }),
  reportTo: z.object({ callId: z.string(), afterBoxId: count, approvals: z.array(z.string()) }).optional(),
  childrenToStop: CallIds.optional(),
});
const SettingsShape = z.object({ title: z.string(), context: z.object({}) });
export const CallShape = z.object({
  callId: z.string(),
  name: z.string(),
  boxId: count,
  phase: z.object({
    kind: z.enum(['checking', 'awaitingApproval', 'queued', 'running', 'remote', 'deferred']),
    child: z.object({ id: z.string(), approvals: CallIds.optional() }).optional(),
  }),
});
const ForkShape = z.object({ id: z.string(), at: count });

/** The parts of a description that are stored as JSON. */
export interface StoredParts {
  readonly record: string;
  readonly settings: string;
  readonly calls: readonly string[];
  readonly inbox: readonly [json: string, at: number][];
  readonly forkedFrom: string | null;
  /** The message of each posted command, or null for a command that is not a message. */
  readonly posted: readonly (string | null)[];
}

type Parsed = Overview & Pick<Description, 'inbox' | 'forkedFrom' | 'posted' | 'damage'>;
type StoredRecord = Pick<Overview, 'owed' | 'stall'> & Omit<Control, 'settings'>;

const sequenceOf = ({ callId }: CallRecord) => parseCallId(callId)?.sequence ?? 0;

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

  const [record = { owed: false, ...newControl() }] = part<StoredRecord>('its record', RecordShape, stored.record);
  const [settings = newControl().settings] = part<Settings>('its settings', SettingsShape, stored.settings);
  const calls = stored.calls.flatMap((json) => part<CallRecord>('an open call', CallShape, json));
  calls.sort((a, b) => sequenceOf(a) - sequenceOf(b));
  const inbox = stored.inbox.flatMap((row) => whole(() => inboxEntryOf(row)));
  const [forkedFrom] =
    stored.forkedFrom === null ? [] : part<Origin['forkedFrom']>('its origin', ForkShape, stored.forkedFrom);
  const posted = stored.posted.flatMap((json) =>
    json === null ? [] : part<string | null>('a posted message', z.string().nullable(), json),
  );

  const { owed, stall, ...rest }: StoredRecord = record;
  const control = { ...rest, settings };
  const parsed = { owed, calls, control, inbox, ...(forkedFrom && { forkedFrom }) };
  if (!damage) return { ...parsed, ...(stall && { stall }), ...(stored.posted.length > 0 && { posted }) };
  const damageStall = { code: 'store_damaged', message: damage.message } as const;
  return { ...parsed, stall: damageStall, control: { ...control, retry: undefined }, damage };
}
