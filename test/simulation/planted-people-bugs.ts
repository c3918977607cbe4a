import type { Overview } from './base/seam.js';
import { LONG_WAITS, NO_COMMANDS, type PlantedBug, withOverview } from './planting.js';

type Call = Overview['calls'][number];

const APPROVALS = { ...LONG_WAITS, people: true, approvals: true, calling: 0.8, storeSpeed: 5 };

function storing(alter: (call: Call) => Call): PlantedBug['plant'] {
  return (parts) => withOverview(parts, (overview) => ({ ...overview, calls: overview.calls.map(alter) }));
}

/** Bugs in approvals and questions. */
export const PEOPLE_BUGS: Readonly<Record<string, PlantedBug>> = {
  'edit-lost-in-a-crash': {
    rule: 'edit',
    profile: { ...APPROVALS, crashes: 0.1, steps: 400, commands: { ...NO_COMMANDS, send: 0.06, decide: 0.3 } },
    plant: storing((call) => ({ ...call, edited: undefined, fingerprint: undefined })),
  },
  'approval-deadline-not-stored': {
    rule: 'deadline',
    profile: { ...APPROVALS, commands: { ...NO_COMMANDS, send: 0.06 } },
    plant: storing((call) =>
      call.phase.kind === 'awaitingApproval' ? { ...call, phase: { ...call.phase, dueAt: undefined } } : call,
    ),
  },
  'questions-stay-in-the-child': {
    rule: 'question',
    profile: {
      ...LONG_WAITS,
      people: true,
      children: 0.3,
      deferrals: 0.6,
      toolSpeed: 1,
      storeSpeed: 5,
      meddling: 0,
      steps: 400,
    },
    plant: storing((call) =>
      call.phase.kind === 'deferred' && call.phase.child
        ? { ...call, phase: { ...call.phase, child: { ...call.phase.child, questions: [] } } }
        : call,
    ),
  },
};
