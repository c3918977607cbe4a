import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Icon, IconButton } from '../ui/icon.js';
import { useObjectUrl } from '../ui/use-object-url.js';
import { knownAbout } from './about.js';
import { attach, draftOf, editDraft, isEmpty, useDraft } from './drafts.js';
import { type ChosenFile, excessOf } from './files.js';
import { useUnsaved } from './kept.js';

const UNSAVED = "The browser's storage is full or switched off, so a reload would lose what is not sent yet.";

interface Props {
  /** Whose draft it edits. */
  readonly id: string;
  readonly placeholder: string;
  /** Moves the draft, which has this text, into the outbox. */
  readonly onSend: (text: string) => void;
  readonly onStop?: () => void;
}

export function Composer({ id, placeholder, onSend, onStop }: Props) {
  const draft = useDraft(id);
  const { text, files } = draft;
  const [problems, setProblems] = useState<string[]>([]);
  const warnings = useUnsaved() ? [...problems, UNSAVED] : problems;
  /** Present while files are being read. It gives the reasons for any that were refused. */
  const attaching = useRef<Promise<string[]> | undefined>(undefined);
  const input = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  // On a touch screen, focus would raise the keyboard over the conversation, and Enter is the only way to a new line.
  const touch = matchMedia('(pointer: coarse)').matches;

  // This also runs after Send and Stop, since those buttons are then disabled or gone and would lose the focus.
  const focus = () => {
    if (!touch) input.current?.focus();
  };
  useLayoutEffect(focus, []);

  const send = async (event: Event) => {
    event.preventDefault();
    // A message waits for its files, and does not go without one that was refused.
    if (attaching.current && (await attaching.current).length > 0) return;
    const ready = draftOf(id);
    if (isEmpty(ready)) return;
    focus();
    const limits = knownAbout()?.limits;
    const excess = limits && excessOf(ready, limits);
    setProblems(excess ? [`Not sent. The message has ${excess}.`] : []);
    if (!excess) onSend(ready.text);
  };

  const addFiles = async (event: Event, given: FileList | null | undefined) => {
    if (!given?.length) return;
    event.preventDefault();
    const added = [...given];
    const earlier = attaching.current ?? Promise.resolve([]);
    const work = earlier.then(async (refused) => [...refused, ...(await attach(id, added))]);
    attaching.current = work;
    setProblems(await work);
    if (attaching.current === work) attaching.current = undefined;
  };

  const remove = (file: ChosenFile) => {
    editDraft(id, { files: files.filter((other) => other !== file) });
    setProblems([]);
    focus();
  };

  // The whole window takes drops: a drop just outside the composer would otherwise make the browser open the file.
  useEffect(() => {
    const done = new AbortController();
    const allow = (event: DragEvent) => event.dataTransfer?.types.includes('Files') && event.preventDefault();
    addEventListener('dragover', allow, { signal: done.signal });
    addEventListener('drop', (event) => addFiles(event, event.dataTransfer?.files), { signal: done.signal });
    return () => done.abort();
  }, []);

  const stop = () => {
    focus();
    onStop?.();
  };

  return (
    <form class="composer" onSubmit={send}>
      {warnings.length > 0 && (
        <p class="problem" role="alert">
          {warnings.join('\n')}
        </p>
      )}
      {files.length > 0 && (
        <ul aria-label="Files to send">
          {files.map((file) => (
            <FileChip key={file.id} file={file} onRemove={() => remove(file)} />
          ))}
        </ul>
      )}
      <div class="entry">
        <IconButton icon="plus" label="Attach images, PDFs or text files" onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            void addFiles(event, event.currentTarget.files);
            event.currentTarget.value = '';
          }}
        />
        <textarea
          ref={input}
          aria-label="Message"
          rows={1}
          placeholder={placeholder}
          value={text}
          onInput={(event) => editDraft(id, { text: event.currentTarget.value })}
          onPaste={(event) => {
            // Spreadsheets put a picture of the cells beside their text.
            if (!event.clipboardData?.types.includes('text/plain')) void addFiles(event, event.clipboardData?.files);
          }}
          onKeyDown={(event) => {
            if (event.key === 'Enter' && !event.shiftKey && !event.isComposing && !touch) void send(event);
          }}
        />
        {onStop && (
          <button type="button" class="button" title="End the turn and cancel every call" onClick={stop}>
            <Icon name="stop" /> Stop
          </button>
        )}
        <button type="submit" class="button primary send" aria-label="Send" disabled={isEmpty(draft)}>
          <Icon name="send" />
        </button>
      </div>
    </form>
  );
}

function FileChip({ file, onRemove }: { file: ChosenFile; onRemove: () => void }) {
  const url = useObjectUrl(file.blob.type.startsWith('image/') ? file.blob : undefined);
  return (
    <li>
      {url ? <img src={url} alt="" /> : <Icon name="file" />}
      <span>{file.name}</span>
      <IconButton icon="cross" label={`Remove ${file.name}`} onClick={onRemove} />
    </li>
  );
}
