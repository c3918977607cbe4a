import { AGENT_RESPONSE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { BoxCodec } from '../../codex/shim/shim.js';
import { codec } from '../../state/codec.js';
import { escapeHeaders } from '../../state/projection.js';
import type { BoxValue } from '../../state/values.js';
import type { Journal } from '../journal/journal.js';
import { approvalNote, noteOn } from './notes.js';

/** The state's codec for one thread, with notes added and the model's earlier words in its own role. */
export function threadCodec(journal: Journal): BoxCodec<BoxValue> & { hasNewApprovals(): boolean } {
  const announced = new Set<ToolCallId>();
  const unannounced = () =>
    journal.stored.control.calls.filter(
      ({ callId, phase }) => phase.kind === 'awaitingApproval' && !announced.has(callId),
    );
  const newApprovals = () =>
    unannounced().map(({ callId, boxId }) => {
      announced.add(callId);
      return approvalNote(boxId);
    });
  return {
    ...codec,
    hasNewApprovals: () => unannounced().length > 0,
    boxText: (value) =>
      value.kind === 'box'
        ? codec.boxText(value) + noteOn(value.box, journal)
        : newApprovals().join('') + codec.boxText(value),
    boxSpeech(value) {
      if (value.kind !== 'box' || value.box.type !== AGENT_RESPONSE || !value.box.contents.trim()) return undefined;
      return { lead: codec.boxText({ kind: 'header', id: value.box.id }), text: escapeHeaders(value.box.contents) };
    },
  };
}
