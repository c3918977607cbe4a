import { z } from 'zod';
import { type Context, unmatchedField } from '../../base/context.js';
import { ACTIVITY_TYPES, type ActivityType } from '../../interface/activity.js';
import type { ActivityQuery, PlacedItem } from '../../store/activity.js';
import { tagsOfContext } from '../../store/search.js';

export const FilterArguments = z.strictObject({
  context: z.unknown().optional(),
  types: z.array(z.enum(ACTIVITY_TYPES)).min(1).optional(),
});

/** Which items a reader wants. */
export class Filter {
  static readonly ALL = new Filter();

  readonly #context: Context;
  readonly #tags: readonly string[];
  readonly #types: readonly ActivityType[];

  constructor(context: Context = {}, types: readonly ActivityType[] = ACTIVITY_TYPES) {
    this.#context = context;
    this.#tags = tagsOfContext(context);
    this.#types = types;
  }

  query(after: number, limit: number): ActivityQuery {
    return { after, limit, tags: this.#tags, types: this.#types };
  }

  /** A damaged item may be anybody's. */
  matches({ item }: PlacedItem): boolean {
    return !item || (this.#types.includes(item.type) && unmatchedField(this.#context, item.context) === undefined);
  }
}
