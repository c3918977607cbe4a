import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ConversationInfo } from '../../src/client/index.js';
import { describeIfThere } from '../list/listing.js';
import { linkTo } from '../session.js';
import { directionOf } from '../ui/direction.js';
import { IconButton } from '../ui/icon.js';
import { Words } from '../ui/words.js';

interface Props {
  readonly title: string;
  readonly info?: ConversationInfo;
  /** Resolves with whether the title was stored. */
  readonly onRename?: (title: string) => Promise<boolean>;
  /** The state and the count of tokens, for the line under the title. */
  readonly children: ComponentChildren;
}

/** A conversation's title, which can be changed in place, and where the conversation comes from. */
export function Heading({ title, info, onRename, children }: Props) {
  const [editing, setEditing] = useState(false);
  const line = useRef<HTMLDivElement>(null);
  const close = () => {
    if (line.current?.contains(document.activeElement)) line.current.querySelector('button')?.focus();
    setEditing(false);
  };
  const save = async (next: string) => {
    if (!next || next === title || (await onRename?.(next))) close();
  };
  return (
    <div class="heading">
      <div ref={line} class="title-line">
        <h1 title={info?.id} class={editing ? 'unseen' : undefined} dir={directionOf(title)}>
          <Words text={title} dir={directionOf(title)} />
        </h1>
        {editing && <TitleField title={title} onSave={save} onCancel={close} />}
        {onRename && <IconButton icon="pencil" label="Rename" onClick={() => setEditing(true)} />}
      </div>
      <div class="facts">
        {children}
        {info?.forkedFrom && <Origin label={`Fork at box ${info.forkedFrom.at} of`} id={info.forkedFrom.id} />}
        {info?.parent !== undefined && <Origin label="Sub-agent of" id={info.parent} />}
        {info && info.agent !== 'default' && <span>Agent: {info.agent}</span>}
      </div>
    </div>
  );
}

/** Enter saves, as does leaving the field. Escape cancels. A title that could not be stored stays in the field. */
function TitleField(props: { title: string; onSave: (title: string) => void; onCancel: () => void }) {
  const [text, setText] = useState(props.title);
  const input = useRef<HTMLInputElement>(null);
  /** The field loses the focus when it closes, which must not save a text that is saved or cancelled already. */
  const handled = useRef<string | undefined>(undefined);
  useLayoutEffect(() => {
    input.current?.focus();
    input.current?.select();
  }, []);
  const save = () => {
    handled.current = text;
    props.onSave(text.trim());
  };
  return (
    <input
      ref={input}
      class="field"
      aria-label="Title"
      maxLength={1000}
      value={text}
      onInput={(event) => setText(event.currentTarget.value)}
      onBlur={() => handled.current === text || save()}
      onKeyDown={(event) => {
        if (event.isComposing || !['Enter', 'Escape'].includes(event.key)) return;
        // The focus moves to the Rename button, which the same Enter would press.
        event.preventDefault();
        if (event.key === 'Enter') return save();
        handled.current = text;
        props.onCancel();
      }}
    />
  );
}

function Origin({ label, id }: { label: string; id: string }) {
  const [origin, setOrigin] = useState<Pick<ConversationInfo, 'title'> | undefined>({ title: '' });
  useEffect(() => {
    // If it cannot be read, the link still works and shows the ID.
    describeIfThere(id).then(setOrigin, () => undefined);
  }, [id]);
  return (
    <span>
      {label}{' '}
      {origin ? (
        <a class="link" href={linkTo(id)}>
          {origin.title || id}
        </a>
      ) : (
        'a deleted conversation'
      )}
    </span>
  );
}
