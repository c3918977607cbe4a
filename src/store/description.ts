import { parseCallId } from '../boxes/call-id.js';
import type { CallRecord } from '../domain/calls.js';
import { type Control, newControl, type Settings } from '../domain/control.js';
import type { Overview } from '../domain/overview.js';
import { seedOfNumbers, unseal } from './checksum.js';
import { changed, type DamageError, damaged, ifWhole } from './damage.js';
import { checksumOfOrigin, type InboxRow, inboxEntryOf, type OriginRow } from './rows.js';
import type { Description, Origin } from './store.js';

/** A conversation's own row. */
export interface ConversationRow extends OriginRow {
  readonly incarnation: string;
  readonly origin_checksum: number;
  readonly record: string;
  readonly box_count: number;
  readonly updated_at: number;
}

/** What a description needs of its other rows. */
export interface StoredParts {
  readonly settings: string;
  readonly calls: readonly string[];
  readonly inbox: readonly InboxRow[];
  /** The message of each posted command, or null for a command that is not a message. */
  readonly posted: readonly (string | null)[];
}

type StoredRecord = Pick<Overview, 'owed' | 'stall'> & Omit<Control, 'settings'>;

const sequenceOf = ({ callId }: CallRecord) => parseCallId(callId)?.sequence ?? 0;

/** A damaged part is left out, and the conversation then shows as stalled, so that a list can still hold it. */
export function descriptionOf(row: ConversationRow, stored: StoredParts, owned: boolean): Description {
  const { id } = row;
  let damage: DamageError | undefined;
  function lost(what: string): [] {
    damage ??= damaged(changed(what), id);
    return [];
  }
  function part<T>(what: string, sealed: string, seed?: number): T[] {
    const json = unseal(sealed, seed);
    return json === undefined ? lost(what) : [JSON.parse(json) as T];
  }

  const hasOrigin = checksumOfOrigin(row) === row.origin_checksum;
  if (!hasOrigin) lost('its origin (the ID, agent, parent and time of creation)');
  const [settings = newControl().settings] = part<Settings>('its row of settings', stored.settings);
  const [record = { owed: false, ...newControl() }] = part<StoredRecord>(
    'its record',
    row.record,
    seedOfNumbers(row.box_count),
  );
  const calls = stored.calls.flatMap((call) => part<CallRecord>('an open call', call));
  calls.sort((a, b) => sequenceOf(a) - sequenceOf(b));
  const inbox = stored.inbox.flatMap((entry) => ifWhole(() => inboxEntryOf(id, entry)) ?? lost('a queued box'));
  const posted = stored.posted.flatMap((text) => (text === null ? [] : part<string | null>('a posted message', text)));

  const { owed, stall, ...rest }: StoredRecord = record;
  const description: Description = {
    id,
    incarnation: row.incarnation,
    session: row.session,
    agent: row.agent,
    boxCount: row.box_count,
    createdAt: hasOrigin ? row.created_at : row.updated_at,
    updatedAt: row.updated_at,
    owned,
    owed,
    calls,
    control: { ...rest, settings },
    inbox,
    ...(row.parent !== null && { parent: row.parent }),
    ...(row.root_agent !== null && { rootAgent: row.root_agent }),
    ...(hasOrigin && row.forked_from !== null && { forkedFrom: JSON.parse(row.forked_from) as Origin['forkedFrom'] }),
    ...(stall && { stall }),
    ...(stored.posted.length > 0 && { posted }),
  };
  return damage ? withDamage(description, damage) : description;
}

/** Adds the posted commands that are whole. */
export function withCommands(description: Description, stored: readonly string[]) {
  const commands = stored.flatMap((command) => unseal(command) ?? []);
  if (description.damage || commands.length === stored.length) return { description, commands };
  return { description: withDamage(description, damaged(changed('a posted command'), description.id)), commands };
}

function withDamage({ posted: _posted, control, ...rest }: Description, damage: DamageError): Description {
  const stall = { code: 'store_damaged', message: damage.message } as const;
  return { ...rest, stall, control: { ...control, retry: undefined }, damage };
}
