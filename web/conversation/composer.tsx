import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { newKey } from '../../src/client/arguments.js';
import { client, explain } from '../api.js';
import { Icon, IconButton } from '../ui/icon.js';
import { useObjectUrl } from './attachment.js';

/** A longer draft would fill the browser's storage. */
const KEPT_DRAFT_CHARS = 100_000;

interface Props {
  readonly id: string;
  /** The conversation does not exist until its first message. */
  readonly isNew?: boolean;
  readonly placeholder: string;
  readonly onSent: () => void;
  readonly onStop?: () => void;
}

export function Composer({ id, isNew, placeholder, onSent, onStop }: Props) {
  const draftKey = `meanwhile.draft.${isNew ? '' : id}`;
  const [text, setText] = useState(() => sessionStorage.getItem(draftKey) ?? '');
  const [files, setFiles] = useState<File[]>([]);
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();
  // The idempotency key changes only with the draft, so sending again after a lost reply cannot store it twice.
  const key = useMemo(newKey, [text, files]);
  const input = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const empty = !text.trim() && files.length === 0;
  // On a touch screen, focus would raise the keyboard over the conversation, and Enter is the only way to a new line.
  const touch = matchMedia('(pointer: coarse)').matches;

  // This also runs after Send and Stop, since those buttons are then disabled or gone and would lose the focus.
  const focus = () => {
    if (!touch) input.current?.focus();
  };
  useLayoutEffect(focus, []);

  const edit = (next: string) => {
    setText(next);
    if (next && next.length <= KEPT_DRAFT_CHARS) sessionStorage.setItem(draftKey, next);
    else sessionStorage.removeItem(draftKey);
  };

  const send = async (event: Event) => {
    event.preventDefault();
    if (empty || sending) return;
    focus();
    setSending(true);
    setProblem(undefined);
    try {
      const attachments = await Promise.all(files.map(encode));
      const chat = await client.conversation(id, { create: Boolean(isNew), resume: false });
      await chat.send(text, { attachments, key });
      // Whatever was typed or added in the meantime stays.
      const typed = input.current?.value ?? '';
      edit(typed.startsWith(text) ? typed.slice(text.length) : typed);
      setFiles((now) => now.filter((file) => !files.includes(file)));
      onSent();
    } catch (error) {
      setProblem(`Not sent. ${explain(error)}`);
    } finally {
      setSending(false);
    }
  };

  const addFiles = (event: Event, given: FileList | null | undefined) => {
    if (!given?.length) return;
    event.preventDefault();
    const added = [...given];
    setFiles((now) => [...now, ...added]);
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
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      {files.length > 0 && (
        <ul aria-label="Files to send">
          {files.map((file, index) => (
            <ChosenFile key={file} file={file} onRemove={() => setFiles(files.toSpliced(index, 1))} />
          ))}
        </ul>
      )}
      <div class="entry">
        <IconButton icon="plus" label="Attach images or text files" onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            addFiles(event, event.currentTarget.files);
            event.currentTarget.value = '';
          }}
        />
        <textarea
          ref={input}
          aria-label="Message"
          rows={1}
          placeholder={placeholder}
          value={text}
          onInput={(event) => edit(event.currentTarget.value)}
          onPaste={(event) => {
            // Spreadsheets put a picture of the cells beside their text.
            if (!event.clipboardData?.types.includes('text/plain')) addFiles(event, event.clipboardData?.files);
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
        <button type="submit" class="button primary send" aria-label="Send" disabled={empty || sending}>
          <Icon name="send" />
        </button>
      </div>
    </form>
  );
}

function ChosenFile({ file, onRemove }: { file: File; onRemove: () => void }) {
  // An SVG can hold a script, so it gets no blob URL, which would run the script in this origin.
  const url = useObjectUrl(/^image\/(?:png|jpeg|gif|webp)$/.test(file.type) ? file : undefined);
  return (
    <li>
      {url ? <img src={url} alt="" /> : <Icon name="file" />}
      <span>{file.name}</span>
      <IconButton icon="cross" label={`Remove ${file.name}`} onClick={onRemove} />
    </li>
  );
}

async function encode(file: File) {
  return { name: file.name, data: new Uint8Array(await file.arrayBuffer()) };
}
