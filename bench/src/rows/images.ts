import type { Row } from '../row.js';
import type * as Pictures from '../scale/pictures.js';
import { NO_COUNTERS, onEachStore } from '../scale/stores.js';

const IMAGES = 20;
const PICTURES = new URL('../scale/pictures.js', import.meta.url);

export const images: Row = {
  name: 'images',
  title: `A conversation with ${IMAGES} images of 5 MB, reopened`,
  table: 'stores',
  unavailable: NO_COUNTERS,
  run: (arena, stores) =>
    onEachStore(async (kind) => {
      const site = await stores.empty(kind);
      const alone = arena.alone<typeof Pictures>(PICTURES);
      const reopen = async (count: number) => {
        const digests = await alone('send', site, `images${count}`, count);
        return alone('reopen', site, `images${count}`, digests);
      };
      const [none, full] = [await reopen(0), await reopen(IMAGES)];
      return {
        lines: [
          { label: 'Reopen with no images', ms: [none.ms] },
          { label: `Reopen with ${IMAGES}`, ms: [full.ms] },
        ],
        figures: [
          { what: 'Memory added, MB', cost: true, value: full.addedBytes / 1e6, target: ['under', 30] },
          { what: 'The same with no images', value: none.addedBytes / 1e6 },
        ],
      };
    }),
};
