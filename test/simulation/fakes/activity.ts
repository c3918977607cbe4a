import type { Host } from '../base/host.js';
import type { Runtime, Store } from '../base/seam.js';
import type { Requests } from './requests.js';
import type { Stage } from './stage.js';

const FEED_ID = 'f'.repeat(12);

/** The activity feed as one host reaches it. Nothing gets old enough to be pruned. */
export function activityStore(world: Stage, host: Host, requests: Requests): Store['activity'] {
  const { activity } = world;
  const { bookmark } = activity;
  const change = (fields: Partial<typeof bookmark>) =>
    requests.write('bookmark', world.profile.conversations[0] as string, () => {
      if (bookmark.owner !== host) return false;
      Object.assign(bookmark, fields);
      return true;
    });
  return {
    prune: async () => false,
    add: (item) => requests.write('post', item.conversationId as string, () => activity.append([item])),
    latestOf: (id, type) =>
      requests.read(() => activity.items.findLast((item) => item.conversationId === id && item.type === type)),
    read: ({ after, limit }) =>
      requests.read(() => {
        const through = Math.min(activity.last, after + limit);
        const items = activity.placed.filter(({ position }) => position > after && position <= through);
        return { feedId: FEED_ID, last: activity.last, through, items, pruned: 0 };
      }),
    watch(listener) {
      const watcher = () => {
        if (host.alive && !world.random.chance(world.profile.lostHints))
          void host.wait('store: word of an item arrives').then(listener);
      };
      activity.watchers.add(watcher);
      return () => activity.watchers.delete(watcher);
    },
    claim: () =>
      requests.read(() => {
        if (!host.alive || (bookmark.owner !== host && bookmark.owner?.leased)) return undefined;
        bookmark.owner = host;
        return {
          position: bookmark.position,
          behind: bookmark.behind,
          move: (position, behind) => change({ position, behind }),
          release: async () => void (await change({ owner: undefined })),
        };
      }),
  };
}

/** Every host has the same subscription, whose handler is slow and sometimes fails. */
export function subscribe(world: Stage, host: Host, runtime: Runtime): void {
  runtime.subscribe('notify', async ({ id, type }) => {
    await host.wait(`subscriber: handle ${type}`);
    if (world.mishap(0.2)) throw new Error('The address is down.');
    world.activity.witness.delivered(id, world.activity.items);
  });
}
