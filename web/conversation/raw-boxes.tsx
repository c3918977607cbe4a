import type { ChatBox } from '../../src/index.js';
import { useRight } from '../rights.js';
import { IconButton } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';
import { type Reveal, Scroller } from '../ui/scroller/scroller.js';
import type { Actions } from './actions.js';
import type { PageView } from './page-view.js';

interface Props {
  readonly page: PageView;
  readonly actions: Actions;
  readonly reveal?: Reveal;
  readonly onInstructions: (boxId: number) => void;
}

export function RawBoxes({ page, actions, reveal, onInstructions }: Props) {
  // Earlier boxes can load between two renders of this component.
  const rows = {
    get length() {
      return page.view.boxes.length;
    },
    boxIdAt: (index: number) => page.firstBoxId + index,
  };
  const row = (index: number) => {
    const box = page.view.boxes[index];
    return { key: rows.boxIdAt(index), content: box && <RawBox {...{ box, actions, onInstructions }} /> };
  };
  return <Scroller label="Boxes" history={page} rows={rows} row={row} reveal={reveal} />;
}

function RawBox({ box, actions, onInstructions }: { box: ChatBox } & Pick<Props, 'actions' | 'onInstructions'>) {
  const mayReadInstructions = useRight('instructions');
  return (
    <article class="box" aria-label={`Box ${box.id}`}>
      <header>
        <span>{box.id}</span>
        <strong>{box.type}</strong>
        {mayReadInstructions && (
          <IconButton icon="file" label="Instructions at this box" onClick={() => onInstructions(box.id)} />
        )}
        <IconButton icon="fork" label="Fork from here" once onClick={() => actions.fork(box.id)} />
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
