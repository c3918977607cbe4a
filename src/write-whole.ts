import writeFileAtomic, { type Options } from 'write-file-atomic';

// Node ignores this signal, so that a write past the limit on a file's size is an error. The library listens for it
// while it writes, and would leave behind the system's default, which is to end the process.
process.on('SIGXFSZ', () => {});

/** Replaces a small file whole or not at all. */
export function writeWhole(path: string, text: string, options?: Options): void {
  writeFileAtomic.sync(path, text, options);
}
