import { randomBytes } from 'node:crypto';
import type { ChatBox } from '../../boxes/box.js';
import type { Store } from '../../store/store.js';

/** How the ID of every sub-agent's conversation ends. */
const ENDING = /-[0-9a-f]{16}/g;
const ENDING_CHARS = 17;

/**
 * The IDs that an import gives to children. A child keeps its own unless that is taken, as it is in a copy beside the
 * original. The model continues a child by the ID that it has read, so history then gets the new ID too.
 */
export class ChildIds {
  readonly #ids = new Map<string, string>();
  readonly #endings = new Map<string, string>();

  /** Returns false if it has been given this ID before. */
  async choose(store: Store, id: string): Promise<boolean> {
    if (this.#ids.has(id)) return false;
    const ending = id.slice(-ENDING_CHARS);
    const isRenamed = ending.search(ENDING) === 0 && (await store.describe(id)) !== undefined;
    // It has the same length, so the fields inside a box keep theirs.
    const fresh = isRenamed ? `-${randomBytes((ENDING_CHARS - 1) / 2).toString('hex')}` : ending;
    if (isRenamed) this.#endings.set(ending, fresh);
    this.#ids.set(id, id.slice(0, -ending.length) + fresh);
    return true;
  }

  of(id: string): string {
    return this.#ids.get(id) ?? id;
  }

  renameIn(box: ChatBox): ChatBox {
    if (this.#endings.size === 0) return box;
    const rename = (text: string) => text.replace(ENDING, (ending) => this.#endings.get(ending) ?? ending);
    return { ...box, contents: rename(box.contents), hiddenContents: rename(box.hiddenContents) };
  }
}
