import type { UsageOptions } from '../interface/options.js';
import type { UsageReport } from '../view/usage.js';
import { checkOptions, contextToMatch, invalid } from './arguments.js';
import type { Http } from './http.js';

export function readUsage(http: Http, options: UsageOptions): Promise<UsageReport> {
  const { context, from, to, timeZone } = checkOptions(options, 'context', 'from', 'to', 'timeZone');
  const query = { context: contextToMatch(context), from: edgeText('from', from), to: edgeText('to', to), timeZone };
  return http.json({ method: 'GET', path: 'usage', query }, 'byModel');
}

function edgeText(name: string, edge: UsageOptions['from']): string | undefined {
  if (edge === undefined || typeof edge === 'string') return edge;
  const ms = edge instanceof Date ? edge.getTime() : edge;
  if (!Number.isInteger(ms))
    throw invalid(name, 'expected a Date, milliseconds since 1970, or a day such as 2031-05-01');
  return `${ms}`;
}
