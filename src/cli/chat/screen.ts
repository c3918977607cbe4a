import { ProcessTerminal, setCapabilities, TUI } from '@earendil-works/pi-tui';
import { keepScrollback } from './redraw.js';

/**
 * Takes over the terminal for `work`, and restores it however `work` or the process ends. Until then, text written to
 * stderr, such as a tool's logging, goes to `onStderr`, since it would garble the screen and could hold escape codes.
 */
export async function withScreen(onStderr: (text: string) => void, work: (tui: TUI) => Promise<void>): Promise<void> {
  // A hyperlink would let a reply hide where it leads, so addresses are printed.
  setCapabilities({ images: null, trueColor: false, hyperlinks: false });
  const terminal = new ProcessTerminal();
  const tui = new TUI(terminal);
  keepScrollback(tui);
  const { write } = process.stderr;
  const restore = () => {
    process.off('exit', restore);
    process.stderr.write = write;
    tui.stop();
  };
  process.on('exit', restore);
  // The library switches a keyboard mode on from a timer, which can fire after it has stopped.
  process.on('exit', () => terminal.stop());
  // Restoring a terminal that has been closed fails. That is harmless, since SIGHUP ends the chat anyway.
  process.stdin.on('error', () => undefined);
  process.stderr.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
    onStderr(Buffer.from(chunk).toString());
    tui.requestRender();
    const done = rest.at(-1);
    if (typeof done === 'function') process.nextTick(done);
    return true;
  };
  try {
    tui.start();
    // The terminal may still report a key's release, which the shell would take as typed text.
    await work(tui).finally(() => terminal.drainInput());
  } finally {
    restore();
  }
}
