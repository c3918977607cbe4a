import { useMemo } from 'preact/hooks';
import type { Question } from '../../src/client/index.js';
import { DECLINED, type FormField, formOf, typedValue } from '../../src/view/form.js';
import { revealHidden } from '../../src/view/index.js';
import { useRemembered } from '../ui/use-remembered.js';
import { Lines } from '../ui/words.js';
import { useSettled } from './settled.js';

export type Outcome = { readonly result: unknown } | { readonly error: string };

/** A field's text, or the choices that are picked in it. */
type Typed = string | readonly string[];

const YES_OR_NO = [
  { value: 'yes', label: 'Yes' },
  { value: 'no', label: 'No' },
];

interface Props {
  /** Tells this question from every other. */
  readonly id: string;
  readonly question: Question;
  /** Names every call that waits for a person. */
  readonly undecided: string;
  readonly onAnswer: (outcome: Outcome) => void;
}

/** A question with the means to answer it: its choices and a line for any other answer, its form, or its link. */
export function AnswerForm({ id, question, undecided, onAnswer }: Props) {
  const { text, choices = [], schema, url } = question;
  const button = useSettled(undecided);
  const fields = useMemo(() => (schema ? formOf(schema) : []), [schema]);
  const [line, setLine] = useRemembered(`answer ${id}`, '');
  const [typed, setTyped] = useRemembered<ReadonlyMap<string, Typed>>(`fields ${id}`, new Map());
  const takesText = !schema && url === undefined;
  const answer = () => {
    if (!takesText)
      onAnswer({
        result: Object.fromEntries(fields.map((field) => [field.name, valueIn(field, typed.get(field.name))])),
      });
    else if (line.trim()) onAnswer({ result: line.trim() });
  };
  return (
    <form class="answer" aria-label="Question">
      <p class="question verbatim">
        <Lines text={revealHidden(text)} />
      </p>
      {url !== undefined && <Link url={url} />}
      {fields.length > 0 && (
        <fieldset class="fields">
          {fields.map((field) => (
            <Field
              key={field.name}
              field={field}
              typed={typed.get(field.name) ?? ''}
              onTyped={(text) => setTyped(new Map(typed).set(field.name, text))}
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
function valueIn(field: FormField, typed: Typed = ''): unknown {
  if (typed === '') return undefined;
  return typeof typed !== 'string' || field.type === 'string' ? typed : typedValue(field, typed.trim());
}

function Field({ field, typed, onTyped }: { field: FormField; typed: Typed; onTyped: (typed: Typed) => void }) {
  const { label, description, type, required } = field;
  const options = type === 'boolean' ? YES_OR_NO : field.choices;
  const unset = field.default === undefined ? '' : `Default: ${revealHidden(String(field.default))}`;
  const choose = ({ selectedOptions, value }: HTMLSelectElement) =>
    onTyped(type === 'array' ? [...selectedOptions].map((option) => option.value) : value);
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
            <option key={value} value={value} selected={[typed].flat().includes(value)}>
              {revealHidden(label)}
            </option>
          ))}
        </select>
      ) : (
        <input
          dir="auto"
          placeholder={unset}
          value={String(typed)}
          onInput={({ currentTarget }) => onTyped(currentTarget.value)}
        />
      )}
    </label>
  );
}
