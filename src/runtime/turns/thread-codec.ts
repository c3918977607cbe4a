import { AGENT_RESPONSE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { BoxCodec } from '../../codex/shim/shim.js';
import { codec } from '../../state/codec.js';
import { escapeHeaders, imageOf } from '../../state/projection.js';
import type { BoxValue, InputValue } from '../../state/values.js';
import { readFileReference } from '../../store/files.js';
import type { Store } from '../../store/store.js';
import type { Journal } from '../journal/journal.js';
import { withFile } from '../shared/pages.js';
import { approvalNote, noteOn, stoppedNote } from './notes.js';

export interface ThreadCodec extends BoxCodec<BoxValue> {
  /** Reads the pictures of the next submission. Each is dropped from memory once it is in the input. */
  loadPictures(values: readonly InputValue[]): Promise<void>;
  hasNewApprovals(): boolean;
}

/** The state's codec for one thread, with notes added and the model's earlier words in its own role. */
export function threadCodec(journal: Journal, store: Store, id: string, announced: Set<ToolCallId>): ThreadCodec {
  const pictures = new Map<BoxValue, string | undefined>();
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
        ? stoppedNote(value.box) + codec.boxText(value) + noteOn(value.box, journal)
        : newApprovals().join('') + codec.boxText(value),
    async loadPictures(values) {
      for (const value of values) {
        if (value.kind === 'box' && readFileReference(value.box))
          pictures.set(value, imageOf({ kind: 'box', box: await withFile(store, id, value.box) }));
      }
    },
    boxImage(value) {
      const picture = pictures.get(value);
      pictures.delete(value);
      return picture;
    },
    boxSpeech(value) {
      if (value.kind !== 'box' || value.box.type !== AGENT_RESPONSE || !value.box.contents.trim()) return undefined;
      return {
        lead: stoppedNote(value.box) + codec.boxText({ kind: 'header', id: value.box.id }),
        text: escapeHeaders(value.box.contents),
      };
    },
  };
}
