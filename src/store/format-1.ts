import type { CallControl, Control } from './control.js';

/** Format 1 gives a call's phase by two optional fields. With neither, the call is running. */
interface StoredCall extends Omit<CallControl, 'phase'> {
  readonly gate?: { readonly kind: 'unchecked' } | { readonly kind: 'asked'; readonly arguments: string };
  readonly remote?: true;
}

export function controlToJson(control: Control): string {
  const calls = control.calls.map(({ phase, ...call }): StoredCall => {
    if (phase.kind === 'running') return call;
    if (phase.kind === 'remote') return { ...call, remote: true };
    const gate =
      phase.kind === 'awaitingApproval' ? ({ ...phase, kind: 'asked' } as const) : ({ kind: 'unchecked' } as const);
    return { ...call, gate };
  });
  return JSON.stringify({ ...control, calls });
}

export function controlOf(json: string): Control {
  const stored = JSON.parse(json) as Omit<Control, 'calls'> & { calls: StoredCall[] };
  const calls = stored.calls.map(({ gate, remote, ...call }): CallControl => {
    if (gate?.kind === 'asked') return { ...call, phase: { ...gate, kind: 'awaitingApproval' } };
    return { ...call, phase: { kind: gate ? 'checking' : remote ? 'remote' : 'running' } };
  });
  return { ...stored, calls };
}
