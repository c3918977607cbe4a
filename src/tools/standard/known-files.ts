import { join } from 'node:path';
import type { FileUse } from '../../domain/file-versions.js';
import type { FileContext } from '../file-versions.js';
import { digestOf, type OldFile } from './disk.js';
import { isAlwaysCut } from './text.js';

type Call = Pick<FileContext, 'fileVersions' | 'redact' | 'calledAt' | 'script' | 'undoably'>;

const CHANGED = 'It has changed since you read it. Read it again, so that this change is not lost.';
const CHANGED_SINCE_PREVIEW = 'It has changed since this call was shown for approval. Read it, and then call again.';
const REDACTED = 'A part of it is hidden from you, and would be lost. Edit the parts that you can read.';
const TOO_EARLY = 'You made this call before you had read what it holds now. Call again, if you still want to.';

/** What the conversation of one call knows of the workspace's files. It keeps a call from destroying text unseen. */
export class KnownFiles {
  readonly #root: string;
  readonly #call: Call;
  readonly #previewed: boolean;

  constructor(root: string, call: Call, previewed: boolean) {
    this.#root = root;
    this.#call = call;
    this.#previewed = previewed;
  }

  read(names: readonly string[], contents: Buffer, part?: FileUse['part']): void {
    this.#call.fileVersions?.used({ path: join(this.#root, ...names), digest: digestOf(contents), part });
  }

  /** Does `work`, which writes or deletes the file. What the file held is kept for undo. */
  change(names: readonly string[], work: () => Promise<void>): Promise<void> {
    return this.#call.undoably?.(names, work) ?? work();
  }

  /** `edited` is the old file, if the call changed only a part of it. */
  wrote(names: readonly string[], contents: Buffer, edited?: OldFile): void {
    const written = { edited: edited && (edited.digest ?? '') };
    this.#call.fileVersions?.used({ path: join(this.#root, ...names), digest: digestOf(contents), written });
  }

  /** Throws unless the conversation knew all that the file holds when it made the call. */
  async requireKnown(names: readonly string[], old: OldFile): Promise<void> {
    if (old.text && (this.#call.redact?.(old.text) ?? old.text) !== old.text) throw new Error(REDACTED);
    const known = await this.#known(names);
    const isCurrent = known !== undefined && known.digest === old.digest;
    if (!isCurrent && old.unread) {
      throw new Error('It exists, and is not text that you have read. To replace it, delete it first.');
    }
    if (!known) throw new Error('It exists, and you have not read it. Read it first, so that nothing in it is lost.');
    if (!isCurrent) throw new Error(CHANGED);
    if (known.byScript && !this.#call.script) {
      throw new Error('Only a script has seen what it holds now. Read it yourself, so that nothing in it is lost.');
    }
    if (known.unreadFrom) {
      const advice = isAlwaysCut(old.text ?? '', known.unreadFrom)
        ? 'That line is too long for read_file, so edit a part.'
        : 'Read the rest first, or edit a part.';
      throw new Error(`You have not read it from line ${known.unreadFrom} on. ${advice}`);
    }
    // A read can end while the model is still writing the later calls of the same response.
    if (known.readIn && known.readIn === (await this.#call.fileVersions?.list())) throw new Error(TOO_EARLY);
    // A script's next call can be made in the millisecond in which it gets a result.
    const knewThen = this.#call.script ? known.at <= this.#call.calledAt : known.at < this.#call.calledAt;
    if (knewThen || (known.written && !this.#previewed)) return;
    throw new Error(known.written ? CHANGED_SINCE_PREVIEW : TOO_EARLY);
  }

  /** A file need not be read to be deleted, but it must be the one that the conversation or the approver saw. */
  async requireUnchanged(names: readonly string[], old: OldFile): Promise<void> {
    const known = await this.#known(names);
    if (known && !old.unread && known.digest !== old.digest) throw new Error(CHANGED);
    if (this.#previewed && (old.changedAt ?? 0) > this.#call.calledAt) throw new Error(CHANGED_SINCE_PREVIEW);
  }

  async #known(names: readonly string[]) {
    return this.#call.fileVersions?.known(join(this.#root, ...names));
  }
}
