import { MemoryBudget } from '../base/seam.js';

/** It has room for one simulated conversation, or for two while they are short. */
const HEAP_BYTES = 200_000;

/**
 * The real budget, on a tiny heap. The promises end where a history passes half of the heap, or where a command finds no
 * room even for a visit, so this one never lets either happen.
 */
export class ShortMemory extends MemoryBudget {
  constructor() {
    super(HEAP_BYTES);
  }

  override reserve(...[share, bytes, isVisit, engineBytes]: Parameters<MemoryBudget['reserve']>): void {
    if (!isVisit) super.reserve(share, Math.min(bytes, HEAP_BYTES / 2), isVisit, engineBytes);
  }
}
