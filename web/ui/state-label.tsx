import type { ConversationStatus } from '../../src/index.js';
import { countOpen } from '../scripts/open-calls.js';

function describe({ state, retry, calls }: ConversationStatus, paused: boolean): [look: string, label: string] {
  if (state === 'stalled') return ['error', 'Stalled'];
  const { running, queued, waiting, asks } = countOpen(calls);
  if (asks) return ['asking', asks === 'approval' ? 'Needs approval' : 'Needs an answer'];
  if (state === 'quiet') return ['quiet', 'Quiet'];
  if (paused) return ['quiet', 'Paused'];
  if (retry) return ['asking', 'Waiting to retry'];
  const parts = [
    ...(state === 'running' ? ['Working'] : []),
    ...(running > 0 ? [`${running} ${running === 1 ? 'tool' : 'tools'} running`] : []),
    ...(queued > 0 ? [`${queued} queued`] : []),
    ...(waiting > 0 ? [`${waiting} ${waiting === 1 ? 'result' : 'results'} to come`] : []),
  ];
  if (state === 'running') return ['writing', parts.join(', ')];
  return [running > 0 ? 'running' : 'deferred', parts.join(', ') || 'Waiting'];
}

export function StateLabel({ status, paused }: { status: ConversationStatus; paused: boolean }) {
  const [look, label] = describe(status, paused);
  return (
    <span class={`state is-${look}`} title={label}>
      {label}
    </span>
  );
}
