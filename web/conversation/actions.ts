import type { Call, ConversationApi, DecideOptions } from '../../src/client/index.js';
import { existing, explain, fileIn, mayPass } from '../api.js';
import { once } from '../calls/once.js';
import { download } from '../ui/download.js';

export type Actions = ReturnType<typeof actionsOn>;

/** Why the action of a button failed. */
export interface Problem {
  readonly title: string;
  readonly text: string;
}

/** It stays until it is dismissed, because nothing repeats the action when the server is back. */
export function problemOf(error: unknown, title = 'That did not work'): Problem {
  return { title, text: mayPass(error) ? `${explain(error)} Try again once it is back.` : explain(error) };
}

/** What the buttons do. `report` is given a failure, or nothing to clear one. A view with no event stream needs `done`. */
export function actionsOn(
  id: string,
  report: (problem?: Problem) => void,
  { fork = () => {}, done }: { fork?: (at: number) => void; done?: () => void },
) {
  const attempt = (work: Promise<unknown>) => {
    report();
    work.catch((error: unknown) => report(problemOf(error))).finally(done);
  };
  const command = (run: (chat: ConversationApi) => Promise<unknown>) => attempt(existing(id).then(run));
  const inTime = (verb: string, text: string, what: unknown[], run: (chat: ConversationApi) => Promise<boolean>) =>
    command(
      async (chat) =>
        (await once([id, verb, ...what], () => run(chat))) || report({ title: `Too late to ${verb}`, text }),
    );
  return {
    id,
    retry: () => command((chat) => chat.retry()),
    /** The key makes one message of a double click. */
    goOn: (afterBoxId: number) => command((chat) => chat.send('Go on.', { key: `go-on-${afterBoxId}` })),
    cancel: ({ callId, name }: Call) =>
      inTime('cancel', `${name} had already ended.`, [callId], (chat) => chat.cancel(callId)),
    answer: ({ callId, name, question }: Call, outcome: Parameters<ConversationApi['resolve']>[1]) =>
      inTime(
        'answer',
        `${name} had already been answered, or had ended.`,
        [callId, question?.repeat, outcome],
        (chat) => chat.resolve(callId, outcome, { repeat: question?.repeat ?? 0 }),
      ),
    decide: ({ callId, name }: Call, approved: boolean, reason?: string, options?: DecideOptions) =>
      inTime(
        approved ? 'approve' : 'deny',
        `${name} had already been decided, or had ended.`,
        [callId, reason, options],
        (chat) => chat.decide(callId, approved, reason, options),
      ),
    /** Resolves with whether it was typed. */
    input({ callId }: Call, text: string) {
      const typing = existing(id).then((chat) => chat.input(callId, text));
      attempt(typing);
      return typing.then(() => true).catch(() => false);
    },
    save: (boxId: number, name: string) => attempt(fileIn(id, boxId).then((blob) => download(blob, name))),
    fork,
  };
}
