import type { ListOptions } from '../../../dist/index.js';
import { RARE_AGENT } from './site.js';

// What a filled store holds, and what each filter of `list` must find in it.

/** The plans whose conversations are copied. `turn` ends quiet, and the other two end parked. */
export const TEMPLATE_PLANS = ['turn', 'deferred', 'approvals-1'] as const;

export interface Member {
  readonly id: string;
  readonly plan: (typeof TEMPLATE_PLANS)[number];
  readonly agent: string;
  readonly parent?: string;
  readonly tenant: string;
  /** A word of its first message. */
  readonly word: string;
}

/** The rows `list` and `parked` share the store of this size. */
export const LARGE = 100_000;
export const PAGE = 20;
/** How many have each rare value, at every size. They fill a page, so both sizes return as much. */
const RARE = 25;
const PARENT = 'first';

/** This many parked conversations and 25 quiet ones, oldest first. Each rare value is spread evenly among them. */
export function population(parked: number): Member[] {
  return Array.from({ length: parked + RARE }, (_, index) => {
    const slot = index % (parked / RARE + 1);
    const common = index % 3 === 0;
    return {
      id: index === 0 ? PARENT : `c${index}`,
      plan: slot === 0 ? 'turn' : slot === 1 ? 'approvals-1' : 'deferred',
      agent: slot === 2 ? RARE_AGENT : 'default',
      parent: slot === 3 ? PARENT : undefined,
      tenant: slot === 4 ? 'rare' : common ? 'common' : `tenant${index % 1000}`,
      word: slot === 4 ? 'zeppelin' : common ? 'invoice' : `topic${index % 1000}`,
    };
  });
}

export const FILTERS: readonly (readonly [name: string, filter: ListOptions, matches: (member: Member) => boolean])[] =
  [
    ['No filter', {}, () => true],
    ['Common agent', { agent: 'default' }, ({ agent }) => agent === 'default'],
    ['Rare agent', { agent: RARE_AGENT }, ({ agent }) => agent === RARE_AGENT],
    ['Common state', { state: 'waiting' }, ({ plan }) => plan !== 'turn'],
    ['Rare state', { state: 'quiet' }, ({ plan }) => plan === 'turn'],
    ['Needs approval', { state: 'needsApproval' }, ({ plan }) => plan === 'approvals-1'],
    ['Common context', { context: { tenant: 'common' } }, ({ tenant }) => tenant === 'common'],
    ['Rare context', { context: { tenant: 'rare' } }, ({ tenant }) => tenant === 'rare'],
    ['Parent', { parent: PARENT }, ({ parent }) => parent === PARENT],
    ['Common word', { query: 'invoice' }, ({ word }) => word === 'invoice'],
    ['Rare word', { query: 'zeppelin' }, ({ word }) => word === 'zeppelin'],
    ['Absent word', { query: 'unicorn' }, () => false],
  ];
