import type { ConversationStatus } from './events.js';

/** Whether the model is at work. The state is also `running` while a failed turn waits to be tried again. */
export function isThinking({ state, retry }: Pick<ConversationStatus, 'state' | 'retry'>): boolean {
  return state === 'running' && !retry;
}

/** Whether there is anything for `stop` to end. */
export function isBusy({ state, calls }: ConversationStatus): boolean {
  return state === 'running' || calls.length > 0;
}
