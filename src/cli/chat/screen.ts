import { ProcessTerminal, setCapabilities, TUI } from '@earendil-works/pi-tui';

/**
 * Takes over the terminal for `work`, and gives it back however that or the process ends. Meanwhile, what is written to
 * stderr, such as a tool's logging, goes to `onStderr`: on the terminal it would tear the picture, or drive it.
 */
export async function withScreen(onStderr: (text: string) => void, work: (tui: TUI) => Promise<void>): Promise<void> {
  // A hyperlink would let a reply hide where it leads, so addresses are printed.
  setCapabilities({ images: null, trueColor: false, hyperlinks: false });
  const terminal = new ProcessTerminal();
  const tui = new TUI(terminal);
  const { write } = process.stderr;
  const restore = () => {
    process.off('exit', restore);
    process.stderr.write = write;
    tui.stop();
  };
  process.on('exit', restore);
  // The library switches a keyboard mode on from a timer, which can fire after it has stopped.
  process.on('exit', () => terminal.stop());
  // A terminal that has hung up cannot be restored. SIGHUP ends the chat.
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
    await work(tui);
    // A key's release would otherwise reach the shell as text.
    await terminal.drainInput();
  } finally {
    restore();
  }
}
