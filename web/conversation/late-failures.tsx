import { newKey } from '../../src/client/arguments.js';
import { keep, Table } from '../compose/kept.js';
import { Notice } from './notice.js';

const failures = new Table<{ readonly title: string; readonly text: string }>('failure');

/**
 * Reports a failure that comes when the user may be elsewhere. It shows on every screen until it is dismissed. Tabs that
 * report the same failure give the same `key`.
 */
export function reportLate(title: string, text: string, key = newKey()): void {
  keep(failures.change(key, { title, text }));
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
