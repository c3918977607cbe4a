import { Slots } from '../../../base/slots.js';
import { AGENT_RESPONSE, type ChatBox } from '../../../boxes/box.js';
import type { ToolCallId } from '../../../boxes/call-id.js';
import type { BoxCodec } from '../../../codex/shim/shim.js';
import { readFileReference } from '../../../domain/files.js';
import { codec } from '../../../state/codec.js';
import { escapeHeaders, imageOf } from '../../../state/projection.js';
import type { BoxValue } from '../../../state/values.js';
import { withFile } from '../../../store/pages.js';
import type { Store } from '../../../store/store.js';
import type { Journal } from '../../journal/journal.js';
import { approvalNote, noteOn, pictureNote, stoppedNote } from './notes.js';
import type { PictureChoice } from './pictures.js';

const LARGE_BYTES = 4_000_000;
/** A submission is copied a few times on its way to Codex, so the large ones of a process go one at a time. */
const largeSubmissions = new Slots(1);

export interface ThreadCodec extends BoxCodec<BoxValue> {
  /**
   * Reads the pictures that `submit` is to send, and returns its result. Each is dropped from memory once it is in the
   * input. `submit` can call `sent` to say that Codex has the input, before it resolves.
   */
  withPictures<T>(choice: PictureChoice, submit: (sent: () => void) => Promise<T>): Promise<T>;
  hasNewApprovals(): boolean;
}

/** The state's codec for one thread, with notes added and the model's earlier words in its own role. */
export function threadCodec(journal: Journal, store: Store, id: string, announced: Set<ToolCallId>): ThreadCodec {
  const pictures = new Map<ChatBox, string | undefined>();
  const isLeftOut = (box: ChatBox) => readFileReference(box) !== undefined && !pictures.has(box);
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
        ? stoppedNote(value.box) +
          codec.boxText(value) +
          (isLeftOut(value.box) ? pictureNote(value.box) : noteOn(value.box, journal))
        : newApprovals().join('') + codec.boxText(value),
    async withPictures({ shown, bytes }, submit) {
      const sent = () => largeSubmissions.leave(shown);
      if (bytes > LARGE_BYTES) await largeSubmissions.enter(shown);
      try {
        for (const box of shown) pictures.set(box, imageOf({ kind: 'box', box: await withFile(store, id, box) }));
        return await submit(sent);
      } finally {
        pictures.clear();
        sent();
      }
    },
    boxImage(value) {
      if (value.kind !== 'box') return undefined;
      const picture = pictures.get(value.box);
      pictures.delete(value.box);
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
