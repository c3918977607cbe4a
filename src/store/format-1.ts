import type { CallControl, Control } from './control.js';

/** Format 1 gives a call's phase by two optional fields. With neither, the call is running. */
interface StoredCall extends Omit<CallControl, 'phase'> {
  readonly gate?: { readonly kind: 'unchecked' } | { readonly kind: 'asked'; readonly arguments: string };
  readonly remote?: true;
}

type StoredControl = Omit<Control, 'calls' | 'settings'> & { readonly calls: StoredCall[]; readonly title: string };

/** Reads the control record of format 1, for the migration. */
export function controlOfFormat1(json: string): Control {
  const { calls: stored, title, ...rest } = JSON.parse(json) as StoredControl;
  const calls = stored.map(({ gate, remote, ...call }): CallControl => {
    if (gate?.kind === 'asked') return { ...call, phase: { ...gate, kind: 'awaitingApproval' } };
    return { ...call, phase: { kind: gate ? 'checking' : remote ? 'remote' : 'running' } };
  });
  return { ...rest, calls, settings: { title, context: {} } };
}
