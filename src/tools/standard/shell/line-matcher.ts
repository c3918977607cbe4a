import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import pLimit from 'p-limit';

const DEADLINE_MS = 3_000;

const MATCHER = `
const { parentPort, workerData } = require('node:worker_threads');
const { stripVTControlCharacters } = require('node:util');
const pattern = new RegExp(workerData);
parentPort.on('message', (lines) => {
  parentPort.postMessage(lines.map((line) => stripVTControlCharacters(line)).filter((line) => pattern.test(line)));
});
parentPort.postMessage('ready');
`;

/** Tries a regular expression on a thread of its own, since one can take years over a short line. */
export class LineMatcher {
  readonly #worker: Worker;
  readonly #inOrder = pLimit(1);
  /** The thread's latest message. */
  #answer: Promise<string[][]>;

  constructor(pattern: string) {
    this.#worker = new Worker(MATCHER, { eval: true, workerData: pattern, execArgv: [] }).on('error', () => {});
    this.#answer = once(this.#worker, 'message');
    this.#answer.catch(() => undefined);
  }

  /** The lines that match. Once it has rejected for taking too long, it always does. */
  filter(lines: readonly string[]): Promise<string[]> {
    return this.#inOrder(async () => {
      await this.#answer;
      this.#worker.postMessage(lines);
      this.#answer = once(this.#worker, 'message', { signal: AbortSignal.timeout(DEADLINE_MS) });
      return (await this.#answer)[0] ?? [];
    });
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }
}
