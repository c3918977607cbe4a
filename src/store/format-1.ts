import { z } from 'zod';
import type { CallControl, Control } from '../domain/control.js';
import { parseStored } from './damage.js';

/** Format 1 gives a call's phase by two optional fields. With neither, the call is running. */
interface StoredCall extends Omit<CallControl, 'phase'> {
  readonly gate?: { readonly kind: 'unchecked' } | { readonly kind: 'asked'; readonly arguments: string };
  readonly remote?: true;
}

type StoredControl = Omit<Control, 'calls' | 'settings'> & { readonly calls: StoredCall[]; readonly title: string };

const Shape = z.object({ title: z.string(), calls: z.array(z.object({ boxId: z.int() })), usage: z.object({}) });

/** Reads the control record of format 1, for the migration. */
export function controlOfFormat1(json: string): Control {
  const { calls: stored, title, ...rest } = parseStored<StoredControl>('its record', Shape, json);
  const calls = stored.map(({ gate, remote, ...call }): CallControl => {
    if (gate?.kind === 'asked') return { ...call, phase: { ...gate, kind: 'awaitingApproval' } };
    return { ...call, phase: { kind: gate ? 'checking' : remote ? 'remote' : 'running' } };
  });
  return { ...rest, calls, settings: { title, context: {} } };
}
