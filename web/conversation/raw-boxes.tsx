import type { ChatBox } from '../../src/index.js';
import { IconButton } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';
import { type Reveal, Scroller } from '../ui/scroller.js';
import type { Actions } from './actions.js';

export function RawBoxes({ boxes, actions, reveal }: { boxes: readonly ChatBox[]; actions: Actions; reveal?: Reveal }) {
  const row = (index: number) => {
    const box = boxes[index];
    return box && <RawBox box={box} actions={actions} />;
  };
  return <Scroller label="Boxes" rows={boxes.length} row={row} reveal={reveal} />;
}

function RawBox({ box, actions }: { box: ChatBox; actions: Actions }) {
  return (
    <article class="box" aria-label={`Box ${box.id}`}>
      <header>
        <span>{box.id}</span>
        <strong>{box.type}</strong>
        <IconButton icon="fork" label="Fork from here" onClick={() => actions.fork(box.id)} />
      </header>
      <pre>
        <LongText text={box.contents} />
      </pre>
      {(box.hiddenType || box.hiddenContents) && (
        <details>
          <summary>Hidden: {box.hiddenType}</summary>
          <pre>
            <LongText text={box.hiddenContents} />
          </pre>
        </details>
      )}
    </article>
  );
}
