import type { RuntimeParts, Store } from './base/seam.js';
import { type PlantedBug, withCommit } from './planting.js';

function withActivity(parts: RuntimeParts, methods: Partial<Store['activity']>): RuntimeParts {
  return { ...parts, store: { ...parts.store, activity: { ...parts.store.activity, ...methods } } };
}

/** Bugs in the activity feed and its subscriptions. */
export const ACTIVITY_BUGS: Readonly<Record<string, PlantedBug>> = {
  'item-after-its-cause': {
    rule: 'activity',
    plant: (parts) =>
      withCommit(parts, async (change, lease) => {
        if (!change.activity?.length) return lease.commit(change);
        await lease.commit({ ...change, activity: [] });
        await lease.commit({ ...change, boxes: [], inbox: [], exchanges: [], drained: false, keys: new Map() });
      }),
  },
  'place-stored-before-delivery': {
    rule: 'subscription',
    profile: { subscribes: true },
    plant: (parts) =>
      withActivity(parts, {
        async claim(name, first) {
          const bookmark = await parts.store.activity.claim(name, first);
          return bookmark && { ...bookmark, move: (position, behind) => bookmark.move(position + 1, behind) };
        },
      }),
  },
  'failed-item-forgotten': {
    rule: 'subscription',
    profile: { subscribes: true },
    plant: (parts) =>
      withActivity(parts, {
        async claim(name, first) {
          const bookmark = await parts.store.activity.claim(name, first);
          return bookmark && { ...bookmark, behind: [] };
        },
      }),
  },
};
