import { randomUUID } from 'node:crypto';
import { MeanwhileError } from '../../base/errors.js';
import { USER_MESSAGE } from '../../boxes/box.js';
import { readMessageId, titleOf } from '../../boxes/message.js';
import { readKeyedMessage, withdrawnMessageKey, writeKeyedMessage } from '../../domain/keys.js';
import type { MessageToWithdraw } from '../../interface/options.js';
import type { Journal } from '../journal/journal.js';

interface Target {
  readonly journal: Journal;
  readKey(key: string): Promise<string | undefined>;
}

/**
 * Inside a step: takes a User Message out of the inbox. Returns whether the message is withdrawn, now or earlier. The
 * step that gives the inbox to the model comes wholly before this one or after it.
 */
export async function withdrawMessage({ journal, readKey }: Target, message: MessageToWithdraw): Promise<boolean> {
  const read = async (key: string) => journal.unstoredKey(key) ?? (await readKey(key));
  let id: string;
  if ('key' in message) {
    const known = await read(message.key);
    if (known === undefined) return blockKey(journal, message.key);
    id = readKeyedMessage(known).messageId;
  } else id = message.id;

  const queued = journal.state.queued().find((box) => box.type === USER_MESSAGE && readMessageId(box) === id);
  if (!queued) return (await read(withdrawnMessageKey(id))) !== undefined;
  // The parent's call would go on waiting, and would take the answer to another message for its result.
  if (id === journal.control.reportTo?.callId)
    throw new MeanwhileError(
      'invalid_state',
      "This message is a sub-agent's task. Cancel its call in the parent instead.",
    );
  journal.withdraw(id);
  journal.addKey(withdrawnMessageKey(id), '');
  const { settings } = journal.control;
  if (settings.title === titleOf([queued]) && !journal.state.boxes().some(({ type }) => type === USER_MESSAGE))
    journal.record.settingsChanged({ ...settings, title: titleOf(journal.state.queued()) });
  return true;
}

/** The request that holds the message may still be on its way, so its key is given to a message that never existed. */
function blockKey(journal: Journal, key: string): true {
  const messageId = randomUUID();
  journal.addKey(key, writeKeyedMessage({ digest: '', messageId }));
  journal.addKey(withdrawnMessageKey(messageId), '');
  return true;
}
