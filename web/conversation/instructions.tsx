import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { GivenInstructions } from '../../src/client/index.js';
import { client, explain } from '../api.js';
import { IconButton } from '../ui/icon.js';
import { LongText } from '../ui/long-text.js';

interface Props {
  readonly id: string;
  /** The box to begin with. */
  readonly at: number;
  readonly onClose: () => void;
}

/** What was read for the box `at`, or why that failed. */
interface Reading {
  readonly at: number;
  readonly given?: GivenInstructions;
  readonly problem?: string;
}

/** The instructions and tool signatures that the model had at a box, with a way to the versions before and after. */
export function Instructions({ id, at: first, onClose }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [at, setAt] = useState(first);
  const [reading, setReading] = useState<Reading>();
  /** Where to return to from before the first version. */
  const [later, setLater] = useState<number>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  useEffect(() => {
    let isWanted = true;
    client.instructions(id, { at }).then(
      (given) => isWanted && setReading({ at, given }),
      (error: unknown) => isWanted && setReading({ at, problem: explain(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [id, at]);

  const given = reading?.given;
  const next = given ? given.throughBox && given.throughBox + 1 : later;
  const showEarlier = () => {
    setLater(given?.fromBox);
    if (given) setAt(given.fromBox - 1);
  };
  return (
    <dialog ref={dialog} class="instructions" aria-label="Instructions" onClose={onClose}>
      <header>
        <h2>Instructions</h2>
        <span role="status">{reading ? captionOf(reading) : 'Loading…'}</span>
        <IconButton icon="left" label="Earlier version" disabled={!given || given.fromBox <= 1} onClick={showEarlier} />
        <IconButton icon="right" label="Later version" disabled={!next} onClick={() => next && setAt(next)} />
        <IconButton icon="cross" label="Close" onClick={() => dialog.current?.close()} />
      </header>
      {given && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: It scrolls, so the keyboard must be able to reach it.
        <pre key={given.fromBox} tabIndex={0}>
          <LongText text={given.text} />
        </pre>
      )}
    </dialog>
  );
}

function captionOf({ at, given, problem }: Reading): string {
  if (!given) return problem ?? `None are stored for box ${at} or earlier.`;
  const { fromBox, throughBox } = given;
  return throughBox === undefined ? `From box ${fromBox} on` : `From box ${fromBox} to box ${throughBox}`;
}
