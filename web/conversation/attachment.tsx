import { useEffect, useState } from 'preact/hooks';
import { type StoredAttachment, savedName } from '../../src/boxes/attachment.js';
import { fileIn } from '../api.js';
import { Icon } from '../ui/icon.js';
import { useObjectUrl } from '../ui/use-object-url.js';
import type { Actions } from './actions.js';

/** The stream leaves out images' bytes, so only those in the window of rows are ever fetched. */
export function Attachment({ boxId, file, actions }: { boxId: number; file: StoredAttachment; actions: Actions }) {
  const [blob, setBlob] = useState<Blob>();
  const url = useObjectUrl(blob);
  useEffect(() => {
    if (file.kind !== 'image') return;
    // If the picture fails to load, the button still saves the file, and reports any error then.
    fileIn(actions.id, boxId).then(setBlob, () => undefined);
  }, [actions.id, boxId, file.kind]);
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
