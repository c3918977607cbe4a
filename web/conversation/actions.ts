import type { ToolCallId } from '../../src/index.js';
import { parseCallId } from '../../src/state/index.js';
import type { Call } from '../../src/view/index.js';
import { command, download, newConversationId } from '../api.js';
import { goTo } from '../session.js';

export type Actions = ReturnType<typeof actionsOn>;

/** What the buttons do. Success shows through the event stream; `report` is given a failure, or nothing to clear one. */
export function actionsOn(id: string, report: (problem?: string) => void) {
  const attempt = (work: Promise<unknown>) => {
    report();
    work.catch((error: Error) => report(error.message));
  };
  const post = (path: string, body?: unknown) => command('POST', id, path, { body });
  const callPath = (callId: ToolCallId) => `/calls/${parseCallId(callId)?.sequence}`;
  return {
    id,
    stop: () => attempt(post('/stop')),
    retry: () => attempt(post('/retry')),
    cancel: (callId: ToolCallId) => attempt(post(`${callPath(callId)}/cancel`)),
    decide: ({ callId, conversationId }: Call, approved: boolean) =>
      attempt(post(`${callPath(callId)}/approval`, { approved, conversationId })),
    export: () => attempt(download(id, '/export', `${id}.jsonl`)),
    save: (boxId: number, name: string) => attempt(download(id, `/attachments/${boxId}`, name)),
    fork(at: number) {
      const copy = newConversationId();
      attempt(post('/fork', { id: copy, at }).then(() => goTo(copy)));
    },
    erase() {
      if (confirm('Delete this conversation for good?')) attempt(command('DELETE', id).then(() => goTo()));
    },
  };
}
