import { useEffect, useRef, useState } from 'preact/hooks';
import { localTimeZone } from '../../src/base/time-zone.js';
import type { Context, Usage, UsageReport } from '../../src/client/index.js';
import { daysOfMonth, USAGE_COLUMNS } from '../../src/view/usage.js';
import { client, explain } from '../api.js';
import { numberOf } from '../ui/format.js';
import { IconButton } from '../ui/icon.js';

const monthAndYear = new Intl.DateTimeFormat(undefined, { month: 'long', year: 'numeric', timeZone: 'UTC' });
const TIME_ZONES = [...new Set([localTimeZone(), 'UTC', ...Intl.supportedValuesOf('timeZone')])];

interface Query {
  /** Counted from this month. */
  readonly months: number;
  readonly timeZone: string;
  /** As it was typed. */
  readonly context: string;
}

/** The tokens of one month, by model. */
export function UsageView() {
  const [query, setQuery] = useState<Query>({ months: 0, timeZone: localTimeZone(), context: '' });
  const contextField = useRef<HTMLInputElement>(null);
  // Every new report is for the context that the field shows, whichever control has asked for it.
  const change = (fields: Partial<Query> = {}) =>
    setQuery((before) => ({ ...before, ...fields, context: contextField.current?.value ?? '' }));
  const { report, failure } = useReport(query);
  return (
    <div class="usage">
      <div class="month">
        <IconButton icon="left" label="Earlier month" onClick={() => change({ months: query.months - 1 })} />
        <h2 aria-live="polite">{monthAndYear.format(firstDay(query))}</h2>
        <IconButton icon="right" label="Later month" onClick={() => change({ months: query.months + 1 })} />
      </div>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          change();
        }}
      >
        <label>
          Time zone
          <select
            class="field"
            value={query.timeZone}
            onChange={(event) => change({ timeZone: event.currentTarget.value })}
          >
            {TIME_ZONES.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </label>
        <label>
          Context
          <input
            class="field"
            ref={contextField}
            placeholder='Any, or {"tenant":"acme"}'
            autocapitalize="off"
            spellcheck={false}
          />
        </label>
        <button type="submit" class="button">
          Show
        </button>
      </form>
      {failure !== undefined && (
        <p class="problem" role="alert">
          {failure}
        </p>
      )}
      {report && <Report report={report} />}
    </div>
  );
}

function Report({ report }: { report: UsageReport }) {
  const models = Object.entries(report.byModel);
  if (models.length === 0) return <p>No tokens were used.</p>;
  return (
    <>
      <div class="sums">
        <Sum name="Total" usage={report} />
        {models.map(([model, usage]) => (
          <Sum key={model} name={model} usage={usage} />
        ))}
      </div>
      <p>
        The figures are tokens. Cached ones and cache writes are parts of the input, and reasoning is a part of the
        output. Deleted conversations are included.
      </p>
    </>
  );
}

function Sum({ name, usage }: { name: string; usage: Usage }) {
  return (
    <article aria-label={name}>
      <h3 class="verbatim">{name}</h3>
      <dl>
        {USAGE_COLUMNS.map(([field, label]) => (
          <div key={field}>
            <dt>{label}</dt>
            <dd>{numberOf(usage[field] ?? 0)}</dd>
          </div>
        ))}
      </dl>
    </article>
  );
}

/** Gives nothing until this very query is answered, so that no figure stands under another month's name. */
function useReport(query: Query): { report?: UsageReport; failure?: string } {
  const [answer, setAnswer] = useState<{ query: Query; report?: UsageReport; failure?: string }>();
  useEffect(() => {
    let isLatest = true;
    read(query)
      .then(
        (report) => ({ report }),
        (error) => ({ failure: explain(error) }),
      )
      .then((outcome) => isLatest && setAnswer({ query, ...outcome }));
    return () => {
      isLatest = false;
    };
  }, [query]);
  return answer?.query === query ? answer : {};
}

async function read(query: Query): Promise<UsageReport> {
  const days = daysOfMonth(firstDay(query).toISOString().slice(0, 7));
  return client.usage({ ...days, timeZone: query.timeZone, context: contextIn(query.context) });
}

function firstDay({ months }: Query): Date {
  const today = new Date();
  return new Date(Date.UTC(today.getFullYear(), today.getMonth() + months));
}

/** The server refuses JSON that is not an object. */
function contextIn(text: string): Context | undefined {
  try {
    return text.trim() ? JSON.parse(text) : undefined;
  } catch {
    throw new Error('Give the context as a JSON object, such as {"tenant":"acme"}.');
  }
}
