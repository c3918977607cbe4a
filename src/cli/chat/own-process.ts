import { once } from 'node:events';
import { messageOf } from '../../base/errors.js';
import { type ProcessTree, spawnTree } from '../../tools/process-tree.js';
import { Output } from '../../tools/standard/shell/output.js';
import { lastLine } from '../../view/index.js';

/** A command that the user has typed. It runs as in their own shell, outside the sandbox, but has no terminal to read from. */
export class OwnProcess {
  readonly startedAt = Date.now();
  /** Never rejects. */
  readonly ended: Promise<void>;
  readonly #output = new Output();
  readonly #tree: ProcessTree;
  #ending = 'still running';
  #failed = false;

  constructor(command: string, cwd: string) {
    // The chat's own credentials are for its server and its store, and the output is about to be shown to the model.
    const { MEANWHILE_TOKEN: _token, MEANWHILE_STORE: _store, ...env } = process.env;
    this.#tree = spawnTree(env.SHELL || '/bin/sh', ['-c', command], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
    const { root } = this.#tree;
    for (const stream of [root.stdout, root.stderr])
      stream?.setEncoding('utf8').on('data', (text: string) => this.#output.add(text, Buffer.byteLength(text)));
    this.ended = once(root, 'close').then(
      ([code, signal]) => this.#end(signal ? `ended by ${signal}` : `exit code ${code}`, code !== 0),
      (error) => this.#end(`could not start: ${messageOf(error)}`, true),
    );
  }

  /** The start and the end of what it has written. */
  get output(): string {
    return this.#output.text.trimEnd();
  }

  get lastLine(): string {
    return lastLine(this.#output.latest);
  }

  /** How it ended, in words. */
  get ending(): string {
    return this.#ending;
  }

  get failed(): boolean {
    return this.#failed;
  }

  end(): Promise<void> {
    return this.#tree.end();
  }

  #end(ending: string, failed: boolean): void {
    this.#ending = ending;
    this.#failed = failed;
  }
}
