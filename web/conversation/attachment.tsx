import { useEffect, useState } from 'preact/hooks';
import { hasCode } from '../../src/base/errors.js';
import { type StoredAttachment, savedName } from '../../src/boxes/attachment.js';
import { fileIn } from '../api.js';
import { Icon } from '../ui/icon.js';
import { useObjectUrl } from '../ui/use-object-url.js';
import type { Actions } from './actions.js';

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 15_000;

/** The stream leaves out images' bytes, so only those in the window of rows are ever fetched. */
export function Attachment({ boxId, file, actions }: { boxId: number; file: StoredAttachment; actions: Actions }) {
  const url = useObjectUrl(usePicture(actions.id, file.kind === 'image' ? boxId : undefined));
  return (
    <button
      type="button"
      class="attachment"
      title="Save this file"
      onClick={() => actions.save(boxId, savedName(file))}
    >
      {file.kind === 'image' && <span class="picture">{url && <img src={url} alt="" />}</span>}
      <span>
        <Icon name="file" /> {file.name}
      </span>
    </button>
  );
}

/** Fetches a picture, and tries again for as long as it is on the page. The button reports an error if it is pressed. */
function usePicture(id: string, boxId: number | undefined): Blob | undefined {
  const [blob, setBlob] = useState<Blob>();
  useEffect(() => {
    if (boxId === undefined) return;
    let isWanted = true;
    const load = (retryMs: number) => {
      if (!isWanted) return;
      fileIn(id, boxId).then(setBlob, (error) => {
        if (!hasCode(error, 'not_found')) setTimeout(load, retryMs, Math.min(retryMs * 2, LONGEST_RETRY_MS));
      });
    };
    load(FIRST_RETRY_MS);
    return () => {
      isWanted = false;
    };
  }, [id, boxId]);
  return blob;
}
