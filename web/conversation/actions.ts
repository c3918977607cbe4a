import type { Call, ConversationApi, ToolCallId } from '../../src/client/index.js';
import { existing, explain, fileIn } from '../api.js';
import { download } from '../ui/download.js';

export type Actions = ReturnType<typeof actionsOn>;

/** What the buttons do. Success shows through the event stream; `report` is given a failure, or nothing to clear one. */
export function actionsOn(id: string, report: (problem?: string) => void, fork: (at: number) => void) {
  const attempt = (work: Promise<unknown>) => {
    report();
    work.catch((error: unknown) => report(explain(error)));
  };
  const command = (run: (chat: ConversationApi) => Promise<unknown>) => attempt(existing(id).then(run));
  return {
    id,
    stop: () => command((chat) => chat.stop()),
    retry: () => command((chat) => chat.retry()),
    cancel: (callId: ToolCallId) => command((chat) => chat.cancel(callId)),
    decide: ({ callId }: Call, approved: boolean) => command((chat) => chat.decide(callId, approved)),
    save: (boxId: number, name: string) => attempt(fileIn(id, boxId).then((blob) => download(blob, name))),
    fork,
  };
}
