// Formats 1 and 2 have no checksums, so their rows are checked by their shape. The migration to format 3 seals each row
// that passes. One that does not stays as it is, and so stays damaged.
import { z } from 'zod';
import { type NewBox, newBox } from '../../boxes/box.js';
import { digestOfFile } from '../../domain/files.js';
import { detachText, digestOfJson } from '../../domain/long-texts.js';
import { checksumOfText, sealOf, seedOfNumbers } from '../checksum.js';
import { type BoxFields, boxToJson, checksumOfOrigin, type OriginRow } from '../rows.js';

const count = z.number();
const CallIds = z.array(z.object({ callId: z.string() }));

export const RecordShape = z.object({
  owed: z.boolean(),
  failures: count,
  queued: count,
  usage: z.object({ inputTokens: count, cachedInputTokens: count, outputTokens: count }),
  reportTo: z.object({ callId: z.string(), afterBoxId: count, approvals: z.array(z.string()) }).optional(),
  childrenToStop: CallIds.optional(),
});

/** A deferred call is `parked` until it is converted. */
export const CallShape = z.object({
  callId: z.string(),
  name: z.string(),
  boxId: count,
  phase: z.object({
    kind: z.enum(['checking', 'awaitingApproval', 'queued', 'running', 'remote', 'parked', 'deferred']),
    child: z.object({ id: z.string(), approvals: CallIds.optional() }).optional(),
  }),
});

const BoxShape = z.tuple([z.string(), z.string(), z.string(), z.string()]);
const SettingsShape = z.object({ title: z.string(), context: z.object({}) });
const ForkShape = z.object({ id: z.string(), at: count });
const CommandShape = z.object({ type: z.string() });
const MessageShape = z.string().nullable();

/** Reads stored JSON, or gives `undefined` if it is damaged. `shape` need not cover every field of `T`. */
export function parseUnsealed<T>(shape: z.ZodType, json: string): T | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return shape.safeParse(value).success ? (value as T) : undefined;
  } catch {
    return undefined;
  }
}

export function boxOfJson(json: string): NewBox | undefined {
  const fields = parseUnsealed<BoxFields>(BoxShape, json);
  return fields && newBox(...fields);
}

export function pictureOfJson(json: string): string | undefined {
  return parseUnsealed(z.string(), json);
}

/** A column that format 3 seals. `sealFor` takes its text and the values of `others`, and gives '' for a damaged row. */
export interface SealedColumn {
  readonly column: string;
  readonly others: readonly string[];
  sealFor(text: string, others: readonly unknown[]): string;
}

function shaped(column: string, shape: z.ZodType, numbers: readonly string[] = []): SealedColumn {
  return {
    column,
    others: numbers,
    sealFor(text, [first = 0, second = 0, third = 0]) {
      const seed = seedOfNumbers(Number(first), Number(second), Number(third));
      return parseUnsealed(shape, text) === undefined ? '' : sealOf(text, seed);
    },
  };
}

export const SEALED = {
  record: shaped('record', RecordShape, ['box_count']),
  settings: shaped('settings', SettingsShape),
  call: shaped('call', CallShape),
  box: shaped('box', BoxShape, ['id', 'time_from', 'time_to']),
  queuedBox: shaped('box', BoxShape, ['arrived_at']),
  command: shaped('command', CommandShape),
  message: shaped('message', MessageShape),
  reply: shaped('reply', z.object({})),
  remoteCall: shaped('call', z.object({ callId: z.string() })),
  ifLost: shaped('if_lost', CommandShape),
  saved: shaped('saved', z.unknown()),
  key: { column: 'value', others: ['key'], sealFor: (text, [key]) => sealOf(text, checksumOfText(String(key))) },
  file: {
    column: 'contents',
    others: ['digest'],
    sealFor(text, [digest]) {
      const picture = pictureOfJson(text);
      // The second is a long text, which the migration has just moved here.
      const isWhole = picture !== undefined && (digestOfFile(picture) === digest || digestOfJson(text) === digest);
      return isWhole ? sealOf(text, checksumOfText(String(digest))) : '';
    },
  },
} satisfies Record<string, SealedColumn>;

/** A damaged origin gets a checksum that does not fit it. */
export function checksumOfOldOrigin(row: OriginRow): number {
  const isWhole = row.forked_from === null || parseUnsealed(ForkShape, row.forked_from) !== undefined;
  return isWhole ? checksumOfOrigin(row) : ~checksumOfOrigin(row);
}

/** A box with more JSON than this may hold a long text, which format 3 stores apart. */
export const LONG_BOX_BYTES = 50_000;

/** If the box holds a long text: the box to store in its place, and the file with that text. */
export function splitLongBox(json: string): { box: string; digest: string; contents: Buffer } | undefined {
  const [whole, files] = [boxOfJson(json), new Map<string, Buffer>()];
  const box = whole && detachText(whole, files);
  const [[digest, contents] = []] = files;
  return box && digest && contents ? { box: boxToJson(box), digest, contents } : undefined;
}
