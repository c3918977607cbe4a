import type { Call, ConversationApi, ToolCallId } from '../../src/client/index.js';
import { client, existing, explain, fileIn, newConversationId } from '../api.js';
import { goTo } from '../session.js';

export type Actions = ReturnType<typeof actionsOn>;

/** What the buttons do. Success shows through the event stream; `report` is given a failure, or nothing to clear one. */
export function actionsOn(id: string, report: (problem?: string) => void) {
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

    export: () => attempt(exported(id).then((blob) => download(blob, `${id}.jsonl`))),
    save: (boxId: number, name: string) => attempt(fileIn(id, boxId).then((blob) => download(blob, name))),
    fork(at: number) {
      const copy = newConversationId();
      attempt(client.fork(id, copy, { at }).then(() => goTo(copy)));
    },
    erase() {
      if (confirm('Delete this conversation for good?')) attempt(client.delete(id).then(() => goTo()));
    },
  };
}

async function exported(id: string): Promise<Blob> {
  const lines: string[] = [];
  for await (const line of client.export(id)) lines.push(line);
  return new Blob(lines, { type: 'application/x-ndjson' });
}

function download(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
