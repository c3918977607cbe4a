import type { Attachment } from '../../client/index.js';
import { dim, green, red } from '../output/style.js';
import { duration, oneLine } from '../output/terminal.js';
import { verbatim } from './display/layout.js';
import { frame, type Log } from './display/log.js';
import type { OwnProcess } from './own-process.js';

/** The most commands that go with one message. With all their output they stay within the default `messageChars`. */
const KEPT_COMMANDS = 10;

interface Run {
  readonly command: string;
  readonly process: OwnProcess;
}

/** A line such as `!npm test`, or `!!npm test` for a command that the model is not to see. A Markdown picture is neither. */
export function ownCommandIn(line: string): { readonly command: string; readonly shared: boolean } | undefined {
  const [, marks, command] = /^(!!?)\s*([^\s![].*)$/s.exec(line) ?? [];
  return command === undefined ? undefined : { command, shared: marks === '!' };
}

/**
 * The commands that the user runs with `!`. Their output goes with the next message, so it costs no request of its own,
 * and the user sees it before the model does.
 */
export class OwnCommands {
  readonly #log: Log;
  readonly #redraw: () => void;
  readonly #running = new Set<Run>();
  #unsent: Run[] = [];

  constructor(log: Log, redraw: () => void) {
    this.#log = log;
    this.#redraw = redraw;
  }

  get running(): boolean {
    return this.#running.size > 0;
  }

  /** Resolves once the command has started. */
  async start(command: string, folder: string, shared: boolean): Promise<void> {
    const { OwnProcess } = await import('./own-process.js');
    const run = { command, process: new OwnProcess(command, folder) };
    this.#running.add(run);
    if (shared) this.#unsent = [...this.#unsent, run].slice(-KEPT_COMMANDS);
    void run.process.ended.then(() => {
      const { output, ending, failed } = run.process;
      const title = `${failed ? red('✗') : green('✓')} !${oneLine(command, 60)} ${ending}`;
      this.#running.delete(run);
      this.#log.add(output ? frame(title, verbatim(output)) : () => [title]);
      this.#redraw();
    });
  }

  /** Ends every command that is running, with all that it has started. */
  async end(): Promise<void> {
    await Promise.all([...this.#running].map(({ process }) => process.end()));
  }

  /** What goes with a message now. Call `sent` once that is stored: a command that still ran goes with the next one too. */
  forMessage(): { readonly attachments: Attachment[]; sent(): void } {
    const ended = new Set(this.#unsent.filter((run) => !this.#running.has(run)));
    const texts = this.#unsent.map(({ command, process }) =>
      [`$ ${command}`, process.output, `(${process.ending})`].filter(Boolean).join('\n'),
    );
    return {
      attachments: texts.length > 0 ? [{ name: 'Commands that the user ran', data: texts.join('\n\n') }] : [],
      sent: () => {
        this.#unsent = this.#unsent.filter((run) => !ended.has(run));
      },
    };
  }

  /** Keeps the commands so far from the model, and returns how many there were. */
  withhold(): number {
    return this.#unsent.splice(0).length;
  }

  /** The lines above the input line. */
  render(now: number): string[] {
    const running = [...this.#running].flatMap(({ command, process }) => [
      `! ${oneLine(command, 50)} ${dim(`${duration(now - process.startedAt)} · Esc ends it`)}`,
      ...(process.lastLine ? [dim(`  ${oneLine(process.lastLine, 300)}`)] : []),
    ]);
    const waiting = this.#unsent.map(({ command }) => dim(`+ !${oneLine(command, 40)} goes with your next message`));
    return [...running, ...waiting];
  }
}
