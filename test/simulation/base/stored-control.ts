import type { Overview } from './seam.js';

/** An open call, as it is stored. */
export interface StoredCall {
  readonly callId: string;
  readonly phase: 'checking' | 'queued' | 'awaitingApproval' | 'running' | 'deferred' | 'script' | 'scriptWaiting';
  /** For a deferred call whose tool has not returned: how far that run has come. */
  readonly run?: StoredCall['phase'];
  /** The script that made it. */
  readonly parent?: string;
  /** For a script that has failed: when the time ends for its running calls. */
  readonly finishBy?: number;
  readonly crashes: number;
  /** The text of its open question. */
  readonly question?: string;
  /** The conversation that works on it, and whether that has yet to be given its task. */
  readonly child?: { readonly id: string; readonly lacksTask: boolean };
}

/** What the simulation needs to know of a conversation's control record. */
export interface StoredControl {
  readonly owed: boolean;
  readonly stall?: { readonly code: string; readonly message: string };
  /** The last box of the latest exchange that was stopped. */
  readonly stoppedAt: number;
  /** The boxes up to this one came from a plain export, which has no times. */
  readonly imported: number;
  readonly failures: number;
  readonly crashes: number;
  readonly calls: readonly StoredCall[];
  /** The calls that await approval, its children's included. */
  readonly approvals: readonly string[];
  /** The same for those that wait for an answer. */
  readonly questions: readonly string[];
  /** The calls that have ended, and whose children have yet to be told. */
  readonly withdrawn: readonly string[];
  /** The calls that have ended, and whose `onCancel` is to be called now. */
  readonly cancellations: readonly string[];
}

export const EMPTY_CONTROL: StoredControl = {
  owed: false,
  stoppedAt: 0,
  imported: 0,
  failures: 0,
  crashes: 0,
  calls: [],
  approvals: [],
  questions: [],
  withdrawn: [],
  cancellations: [],
};

const PHASES = {
  checking: 'checking',
  queued: 'queued',
  awaitingApproval: 'awaitingApproval',
  running: 'running',
  remote: 'running',
  deferred: 'deferred',
  script: 'script',
} as const;

/** The only place where the checks read the record's stored form. */
export function readControl(json: string, before: StoredControl): StoredControl {
  const { owed, stall, calls, control }: Overview = JSON.parse(json);
  const { failures, crashes = 0, childrenToStop = [], lastExchange } = control;
  return {
    owed,
    stall,
    stoppedAt: lastExchange?.stopped ? lastExchange.through : before.stoppedAt,
    imported: control.imported ?? 0,
    failures,
    crashes,
    calls: calls.map(({ callId, parent, phase, crashes, question }) => {
      const link = phase.kind === 'deferred' ? phase.child : undefined;
      return {
        callId,
        parent,
        phase: phase.kind === 'script' && !phase.hasWork ? 'scriptWaiting' : PHASES[phase.kind],
        run: phase.kind === 'deferred' && phase.run ? PHASES[phase.run] : undefined,
        finishBy: phase.kind === 'script' ? phase.failure?.until : undefined,
        crashes,
        question: question?.text,
        child: link && { id: link.id, lacksTask: link.task !== undefined },
      };
    }),
    approvals: calls.flatMap(({ callId, phase }) => {
      if (phase.kind === 'awaitingApproval') return callId;
      return (phase.kind === 'deferred' && phase.child?.approvals?.map((asked) => asked.callId)) || [];
    }),
    questions: calls.flatMap(({ callId, phase, question }) =>
      question ? callId : (phase.kind === 'deferred' && phase.child?.questions?.map((asked) => asked.callId)) || [],
    ),
    withdrawn: childrenToStop.map(({ callId }) => callId),
    cancellations: control.cancellations?.flatMap(({ callId, retryAt }) => (retryAt === undefined ? callId : [])) ?? [],
  };
}

/** Whether it has a turn to run, or a call that waits for nobody else. */
export function hasWork({ owed, stall, calls, cancellations }: StoredControl): boolean {
  return (
    (owed && !stall) ||
    cancellations.length > 0 ||
    calls.some(({ phase, run = phase }) => !['awaitingApproval', 'deferred', 'scriptWaiting'].includes(run))
  );
}
