import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { StringDecoder } from 'node:string_decoder';
import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '../../base/errors.js';
import { LineSplitter } from '../../base/lines.js';
import { CodexError } from '../errors.js';

const MAX_LINE_BYTES = 256 << 20;
const STDERR_TAIL_CHARS = 2000;
/** How long a process that should be ending may take before it is killed. */
const EXIT_GRACE_MS = 1000;

export interface Command {
  readonly binary: string;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

/** One Codex process as a pipe of lines. However it ends, it is reaped, and `ended` says why. */
export class Child {
  readonly ended: Promise<CodexError>;
  readonly #process: ChildProcessWithoutNullStreams;
  #reason: CodexError | undefined;
  #stderr = '';
  #killer: NodeJS.Timeout | undefined;
  #over = false;

  constructor({ binary, args, cwd, env }: Command, onLine: (line: string) => void) {
    // Codex gets its own process group, so Ctrl-C reaches only the host, which then closes it. Codex exits when its stdin closes.
    const child = spawn(binary, args, { cwd, env, detached: process.platform !== 'win32', windowsHide: true });
    this.#process = child;
    const error = () =>
      new CodexError('codex_protocol', `Codex wrote a line longer than the limit of ${MAX_LINE_BYTES} bytes.`);
    // It is several times faster than a streaming TextDecoder.
    const decoder = new StringDecoder();
    const splitter = new LineSplitter({
      decode: (bytes) => decoder.write(bytes),
      limit: { bytes: MAX_LINE_BYTES, error },
    });
    child.stdout.on('data', (chunk: Buffer) => {
      try {
        if (!this.#reason) for (const line of splitter.split(chunk)) onLine(line);
      } catch (cause) {
        const message = `Codex wrote something unreadable: ${messageOf(cause)}`;
        this.kill(cause instanceof CodexError ? cause : new CodexError('codex_protocol', message, { cause }));
      }
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL_CHARS);
    });
    child.stdin.on('error', () => this.#expectExit());
    child.stdout.on('end', () => this.#expectExit());
    child.on('exit', () => this.#expectExit());
    child.on('error', (cause) => {
      this.#reason ??= new CodexError('codex_missing', `Codex could not be started: ${cause.message}`, { cause });
    });
    this.ended = new Promise((resolve) => {
      child.on('close', (code, signal) => {
        this.#over = true;
        clearTimeout(this.#killer);
        resolve(this.#reason ?? this.#exited(signal ? `was ended by ${signal}` : `exited with code ${code}`));
      });
    });
  }

  get pid(): number | undefined {
    return this.#process.pid;
  }

  write(line: string): void {
    if (this.#process.stdin.writable) this.#process.stdin.write(`${line}\n`);
  }

  /** Asks it to exit, and kills it if it does not. */
  async close(): Promise<void> {
    this.#reason ??= new CodexError('closed', 'Codex was closed.');
    this.#process.stdin.end();
    this.#expectExit();
    await this.ended;
  }

  kill(reason?: CodexError): void {
    this.#reason ??= reason;
    this.#process.kill('SIGKILL');
    // A process that Codex started could still hold these pipes open.
    this.#process.stdout.destroy();
    this.#process.stderr.destroy();
  }

  #expectExit(): void {
    if (this.#over) return;
    this.#killer ??= setTimeout(() => {
      const alive = this.#process.exitCode === null && this.#process.signalCode === null;
      this.kill(alive ? this.#exited('closed its pipes and was killed') : undefined);
    }, EXIT_GRACE_MS);
  }

  #exited(how: string): CodexError {
    const tail = stripVTControlCharacters(this.#stderr).trim();
    return new CodexError('codex_exited', `Codex ${how}.${tail && ` Its last output: ${tail}`}`);
  }
}
