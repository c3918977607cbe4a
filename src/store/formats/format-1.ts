import { z } from 'zod';
import { type Columns, columnsOf } from '../overview-rows.js';
import { type Format2, type Format2Call, type Format2Record, overviewOfFormat2 } from './format-2.js';
import { parseUnsealed } from './unsealed.js';

/** Format 1 gives a call's phase by two optional fields. With neither, the call is running. */
interface Format1Call extends Omit<Format2Call, 'phase'> {
  readonly gate?: { readonly kind: 'unchecked' } | { readonly kind: 'asked'; readonly arguments: string };
  readonly remote?: true;
}

type Format1Record = Format2Record & { readonly calls: Format1Call[]; readonly title: string };

const Shape = z.object({ title: z.string(), calls: z.array(z.object({ boxId: z.int() })), usage: z.object({}) });

/** Splits the control record of format 1 into what format 2 stores, unless it is damaged. */
export function splitFormat1(json: string): (Format2 & Columns) | undefined {
  const parsed = parseUnsealed<Format1Record>(Shape, json);
  if (!parsed) return undefined;
  const { calls: stored, title, ...record } = parsed;
  const calls = stored.map(({ gate, remote, ...call }): Format2Call => {
    if (gate?.kind === 'asked') return { ...call, phase: { ...gate, kind: 'awaitingApproval' } };
    return { ...call, phase: { kind: gate ? 'checking' : remote ? 'remote' : 'running' } };
  });
  const parts = { record, calls, settings: { title, context: {} } };
  return { ...parts, ...columnsOf(overviewOfFormat2(parts)) };
}
