import type { WrappedCall } from '../runtime/shared/agent.js';
import { readEntry, withEntry } from '../tools/standard/disk.js';
import { decodeText } from '../tools/standard/text.js';
import { Workspace } from '../tools/standard/workspace.js';

/** Reads each file just before `write_file` replaces it. A diff needs the old text, and history does not keep it. */
export class ReplacedTexts {
  readonly #workspace: Workspace;
  readonly #texts = new Map<string, string>();

  constructor(folder: string) {
    this.#workspace = new Workspace(folder, []);
  }

  /** For an agent's `wrapCall`. The other standard tools wait for the read too, so that calls keep the model's order. */
  async wrapCall({ name, input, callId, signal }: WrappedCall, next: () => Promise<unknown>): Promise<unknown> {
    if (name === 'shell') await this.#workspace.inTurn(signal, async () => {});
    if (!['read_file', 'write_file', 'edit_file'].includes(name)) return next();
    return this.#workspace.inTurn(signal, async () => {
      // A file that is missing, is out of bounds or is not text has no old text to show.
      if (name === 'write_file') await this.#remember(callId, Object(input).path).catch(() => undefined);
      return next();
    });
  }

  /** Returns a call's old text, if there is one, and forgets it. */
  take(callId: string): string | undefined {
    const text = this.#texts.get(callId);
    this.#texts.delete(callId);
    return text;
  }

  async #remember(callId: string, path: string): Promise<void> {
    const names = await this.#workspace.locate(path, 'read');
    this.#texts.set(callId, decodeText(await withEntry(this.#workspace.root, names, { create: false }, readEntry)));
  }
}
