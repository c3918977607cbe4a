import { call, calls } from '../../src/testing/index.js';

/**
 * A model that takes orders. `Run a b` calls those tools and waits for all, and `Delegate TASK` gives the task to the
 * sub-agent `helper`. It numbers its answers to other messages, and repeats the last line of each result.
 */
export function takeOrders({ message, results, boxes }) {
  const [verb, ...words] = message?.split(' ') ?? [];
  if (verb === 'Run')
    return calls(
      words.map((name) => call(name)),
      { wait: 'all' },
    );
  if (verb === 'Delegate') return calls([call('helper', { task: words.join(' ') })], { wait: 'all' });
  if (message) return `Answer ${boxes.filter(({ type }) => type === 'User Message').length}.`;
  return results.length > 0 ? `Got ${results.map(({ text }) => text.split('\n').at(-1)).join(', ')}.` : 'Waiting.';
}
