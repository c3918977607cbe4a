import type { Context } from '../../base/context.js';
import type { Columns } from '../overview-rows.js';
import { tagsOfContext } from '../search.js';
import type { Filter } from '../store.js';

// A label names a group of conversations, such as those of one tenant, or those of one agent that are stalled. The
// table `labels` indexes each group by time of change, so a page of a group is read without looking at any other row.
// Labels are stored, so a change to how they are made needs a migration.

const ALL = 'all';
const ANY_STATE = 'any';

export function parentGroup(parent: string): string {
  return `parent ${JSON.stringify(parent)}`;
}

/** The groups that are likely to be smallest come first. */
function groupsOf({ agent, parent, context = {} }: Filter): string[] {
  return [
    ...(parent === undefined ? [] : [parentGroup(parent)]),
    ...tagsOfContext(context),
    ...(agent === undefined ? [] : [`agent ${JSON.stringify(agent)}`]),
  ];
}

/** Every label that a conversation has: each of its groups, alone and with each state that it is in. */
export function labelsOf(
  conversation: { readonly agent: string; readonly parent?: string; readonly context: Context },
  { state, needsApproval, needsAnswer }: Columns,
): string[] {
  const states = [
    ANY_STATE,
    state,
    ...(needsApproval ? ['needsApproval'] : []),
    ...(needsAnswer ? ['needsAnswer'] : []),
  ];
  return [...groupsOf(conversation), ALL].flatMap((group) => states.map((each) => `${each} ${group}`));
}

/** The labels that a conversation needs to pass a filter. There is at least one. */
export function labelsOfFilter(filter: Filter): string[] {
  const groups = groupsOf(filter);
  return (groups.length > 0 ? groups : [ALL]).map((group) => `${filter.state ?? ANY_STATE} ${group}`);
}
