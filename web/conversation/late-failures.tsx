import { newKey } from '../../src/client/arguments.js';
import { keep, Table } from '../compose/kept.js';
import { Notice } from './notice.js';

const failures = new Table<{ readonly title: string; readonly text: string }>('failure');

/** Reports a failure in a conversation that the user has left. It shows on every screen until it is dismissed. */
export function reportLate(title: string, text: string): void {
  keep(failures.change(newKey(), { title, text }));
}

export function LateFailures() {
  return (
    <div class="late-failures">
      {[...failures.useRows()].map(([key, failure]) => (
        <Notice key={key} look="error" {...failure} action={['Dismiss', () => keep(failures.change(key, undefined))]} />
      ))}
    </div>
  );
}
