import { useMemo, useState } from 'preact/hooks';
import type { Question } from '../../src/client/index.js';
import { DECLINED, type FormField, formOf, typedValue } from '../../src/view/form.js';
import { revealHidden } from '../../src/view/index.js';
import { useSettled } from './settled.js';

export type Outcome = { readonly result: unknown } | { readonly error: string };

const YES_OR_NO = [
  { value: 'yes', label: 'Yes' },
  { value: 'no', label: 'No' },
];

interface Props {
  readonly question: Question;
  /** Names every call that waits for a person. */
  readonly undecided: string;
  readonly onAnswer: (outcome: Outcome) => void;
}

/** A question with the means to answer it: its choices and a line for any other answer, its form, or its link. */
export function AnswerForm({ question, undecided, onAnswer }: Props) {
  const { text, choices = [], schema, url } = question;
  const button = useSettled(undecided);
  const fields = useMemo(() => (schema ? formOf(schema) : []), [schema]);
  const [line, setLine] = useState('');
  const [values, setValues] = useState<ReadonlyMap<string, unknown>>(new Map());
  const takesText = !schema && url === undefined;
  const answer = () => {
    if (!takesText) onAnswer({ result: Object.fromEntries(values) });
    else if (line.trim()) onAnswer({ result: line.trim() });
  };
  return (
    <form class="answer" aria-label="Question">
      <p class="question verbatim" dir="auto">
        {revealHidden(text)}
      </p>
      {url !== undefined && <Link url={url} />}
      {fields.length > 0 && (
        <fieldset class="fields">
          {fields.map((field) => (
            <Field
              key={field.name}
              field={field}
              onValue={(value) => setValues(new Map(values).set(field.name, value))}
            />
          ))}
        </fieldset>
      )}
      {choices.length > 0 && (
        <div class="decision choices">
          {choices.map((choice, index) => (
            <button key={index} type="button" class="button choice" {...button(() => onAnswer({ result: choice }))}>
              {revealHidden(choice)}
            </button>
          ))}
        </div>
      )}
      <div class="decision">
        {takesText && (
          <input
            aria-label="Your answer"
            placeholder={choices.length > 0 ? 'Another answer' : 'Your answer'}
            dir="auto"
            value={line}
            onInput={({ currentTarget }) => setLine(currentTarget.value)}
          />
        )}
        <button type="button" class="button" {...button(() => onAnswer({ error: DECLINED }))}>
          Decline
        </button>
        <button type="submit" class="button primary" {...button(answer)}>
          {url === undefined ? 'Answer' : 'Agree'}
        </button>
      </div>
    </form>
  );
}

/** The address is shown whole, and only a web page is a link. */
function Link({ url }: { url: string }) {
  const shown = revealHidden(url);
  return (
    <p class="verbatim">
      {/^https?:\/\//i.test(url) ? (
        <a href={url} target="_blank" rel="noopener noreferrer">
          {shown}
        </a>
      ) : (
        shown
      )}
    </p>
  );
}

/** A field that is left alone has no value, and the server then gets its default. */
function Field({ field, onValue }: { field: FormField; onValue: (value: unknown) => void }) {
  const { label, description, type, required } = field;
  const options = type === 'boolean' ? YES_OR_NO : field.choices;
  const read = (text: string) => (text === '' ? undefined : type === 'string' ? text : typedValue(field, text.trim()));
  const unset = field.default === undefined ? '' : `Default: ${revealHidden(String(field.default))}`;
  const choose = ({ selectedOptions, value }: HTMLSelectElement) =>
    onValue(type === 'array' ? [...selectedOptions].map((option) => option.value) : read(value));
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: both branches are controls
    <label>
      <span>
        {revealHidden(label)}
        {required && ' (required)'}
        {description && <small>{revealHidden(description)}</small>}
      </span>
      {options.length > 0 ? (
        <select multiple={type === 'array'} onChange={({ currentTarget }) => choose(currentTarget)}>
          {type !== 'array' && <option value="">{unset}</option>}
          {options.map(({ value, label }) => (
            <option key={value} value={value}>
              {revealHidden(label)}
            </option>
          ))}
        </select>
      ) : (
        <input dir="auto" placeholder={unset} onInput={({ currentTarget }) => onValue(read(currentTarget.value))} />
      )}
    </label>
  );
}
