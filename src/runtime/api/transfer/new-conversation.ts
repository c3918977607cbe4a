import { randomBytes } from 'node:crypto';
import { writeCallEnd } from '../../../boxes/call-end.js';
import { parseCallId, SESSION_BYTES } from '../../../boxes/call-id.js';
import { readToolBox } from '../../../boxes/tool-boxes.js';
import { ConversationState } from '../../../state/conversation-state.js';
import { type Control, newControl } from '../../../store/control.js';
import { detachFile } from '../../../store/files.js';
import type { NewConversation, TimedBox } from '../../../store/store.js';
import { failed } from '../../../tools/outcome.js';
import { titleOf } from '../../actor/commands.js';

/** The parts of a control record that a copy can take from its original. */
type Inherited = Partial<Pick<Control, 'settings' | 'usage' | 'usageByModel' | 'utcOffsets' | 'imported'>>;

export function emptyConversation(now: number): Omit<NewConversation, 'agent'> {
  return conversationFrom([], now, {});
}

/**
 * A quiet conversation that starts with a copy of `history`. Its open calls are closed, never run.
 * Throws a `HistoryError` if the history breaks a rule.
 */
export function conversationFrom(
  history: readonly TimedBox[],
  now: number,
  inherited: Inherited,
): Omit<NewConversation, 'agent'> {
  const boxes = history.map(({ box }) => box);
  const firstCall = boxes.find((box) => readToolBox(box));
  const callId = firstCall && readToolBox(firstCall)?.callId;
  const session = parseCallId(callId ?? '')?.session ?? randomBytes(SESSION_BYTES).toString('hex');
  const state = ConversationState.recover(Buffer.from(session, 'hex'), boxes, false);
  for (const open of state.openCalls()) {
    const result = failed('This conversation is a copy, made while the call was open. It was not run here.');
    state.acceptToolReturnV2(open, result, writeCallEnd({ ending: 'unknown' }));
  }
  const control = { ...newControl(), ...inherited };
  const files = new Map<string, Buffer>();
  return {
    session,
    at: now,
    control: {
      ...control,
      settings: { ...control.settings, title: control.settings.title || titleOf(boxes) },
      imported: control.imported && Math.min(control.imported, history.length),
    },
    boxes: state
      .boxes()
      .map((box, index) => ({ box: detachFile(box, files), time: history[index]?.time ?? { from: now, to: now } })),
    files,
  };
}
