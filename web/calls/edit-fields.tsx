import { useMemo } from 'preact/hooks';
import { editableFields } from '../../src/view/edit.js';
import { revealHidden } from '../../src/view/index.js';

/** These size a field in a browser that cannot fit one to its text. */
const MOST_ROWS = 12;
const ROW_CHARS = 40;

/** The new text of each field that the user has changed. */
export type Edits = ReadonlyMap<string, string>;

interface Props {
  /** The call's input, as JSON. */
  readonly input: string;
  readonly edits: Edits;
  readonly onEdits: (edits: Edits) => void;
}

export function EditFields({ input, edits, onEdits }: Props) {
  const fields = useMemo(() => editableFields(input), [input]);
  return (
    <fieldset class="fields" aria-label="Edited arguments">
      {fields.map(({ name, text }) => {
        const value = edits.get(name) ?? text;
        return (
          <label key={name}>
            <span>{revealHidden(name)}</span>
            <textarea
              dir="auto"
              spellcheck={false}
              rows={Math.min(MOST_ROWS, value.split('\n', MOST_ROWS).length + Math.floor(value.length / ROW_CHARS))}
              value={value}
              onInput={({ currentTarget }) => onEdits(new Map(edits).set(name, currentTarget.value))}
            />
          </label>
        );
      })}
    </fieldset>
  );
}
