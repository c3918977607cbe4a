import type { Control } from './seam.js';

/** An open call, as it is stored. */
export interface StoredCall {
  readonly callId: string;
  /** One that is `ready` is for its owner to check or start. */
  readonly phase: 'ready' | 'awaitingApproval' | 'running' | 'deferred';
  readonly crashes: number;
  /** The conversation that works on it, and whether that has yet to be given its task. */
  readonly child?: { readonly id: string; readonly lacksTask: boolean };
}

/** What the simulation needs to know of a conversation's control record. */
export interface StoredControl {
  readonly owed: boolean;
  readonly stall?: { readonly code: string; readonly message: string };
  /** It was parked during a wait for `all`, which goes on. */
  readonly waitsForAll?: boolean;
  readonly stoppedAt: number;
  readonly failures: number;
  readonly crashes: number;
  readonly calls: readonly StoredCall[];
  /** The calls that await approval, its children's included. */
  readonly approvals: readonly string[];
  /** The calls that have ended, and whose children have yet to be told. */
  readonly withdrawn: readonly string[];
}

export const EMPTY_CONTROL: StoredControl = {
  owed: false,
  stoppedAt: 0,
  failures: 0,
  crashes: 0,
  calls: [],
  approvals: [],
  withdrawn: [],
};

const PHASES = {
  checking: 'ready',
  queued: 'ready',
  awaitingApproval: 'awaitingApproval',
  running: 'running',
  remote: 'running',
  parked: 'deferred',
} as const;

/** The only place where the checks read the record's stored form. */
export function readControl(json: string): StoredControl {
  const {
    owed,
    stall,
    stoppedAt,
    failures,
    crashes = 0,
    calls,
    childrenToStop = [],
    awaitsAllFrom,
  }: Control = JSON.parse(json);
  return {
    owed,
    stall,
    waitsForAll: awaitsAllFrom !== undefined,
    stoppedAt,
    failures,
    crashes,
    calls: calls.map(({ callId, phase, crashes }) => {
      const link = phase.kind === 'parked' ? phase.child : undefined;
      return {
        callId,
        phase: PHASES[phase.kind],
        crashes,
        child: link && { id: link.id, lacksTask: link.task !== undefined },
      };
    }),
    approvals: calls.flatMap(({ callId, phase }) => {
      if (phase.kind === 'awaitingApproval') return callId;
      return (phase.kind === 'parked' && phase.child?.approvals?.map((asked) => asked.callId)) || [];
    }),
    withdrawn: childrenToStop.map(({ callId }) => callId),
  };
}

/** Whether it has a turn to run, or a call that waits for nobody else. */
export function hasWork({ owed, stall, calls }: StoredControl): boolean {
  return (owed && !stall) || calls.some(({ phase }) => phase === 'ready' || phase === 'running');
}
