import type { Control } from './seam.js';

/** What the simulation needs to know of a conversation's control record. */
export interface StoredControl {
  readonly owed: boolean;
  readonly stall?: { readonly code: string; readonly message: string };
  readonly stoppedAt: number;
  readonly failures: number;
  /** The open calls. One is `unchecked` until the runtime knows whether it needs approval. */
  readonly calls: readonly { readonly callId: string; readonly approval?: 'unchecked' | 'asked' }[];
}

/** The only place in the simulation that reads the record's stored form. */
export function readControl(json: string): StoredControl {
  const { owed, stall, stoppedAt, failures, calls }: Control = JSON.parse(json);
  return {
    owed,
    stall,
    stoppedAt,
    failures,
    calls: calls.map(({ callId, phase }) => ({
      callId,
      approval: phase.kind === 'awaitingApproval' ? 'asked' : undefined,
    })),
  };
}
