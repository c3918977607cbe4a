import type { ConversationStatus } from '../../src/index.js';

function describe({ state, retry, calls }: ConversationStatus, paused: boolean): [look: string, label: string] {
  if (state === 'stalled') return ['error', 'Stalled'];
  if (calls.some(({ approval }) => approval)) return ['asking', 'Needs approval'];
  if (state === 'quiet') return ['quiet', 'Quiet'];
  if (paused) return ['quiet', 'Paused'];
  if (retry) return ['asking', 'Waiting to retry'];
  const tools = `${calls.length} ${calls.length === 1 ? 'tool' : 'tools'} running`;
  if (state === 'waiting') return ['running', tools];
  return ['writing', calls.length > 0 ? `Working, ${tools}` : 'Working'];
}

export function StateLabel({ status, paused }: { status: ConversationStatus; paused: boolean }) {
  const [look, label] = describe(status, paused);
  return <span class={`state is-${look}`}>{label}</span>;
}
