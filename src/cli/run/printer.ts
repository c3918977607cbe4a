import type { ConversationEvent } from '../../index.js';
import { safeJson, shellWord } from '../output/terminal.js';
import { Transcript } from '../output/transcript.js';
import { outsideForm } from './questions.js';

/** How `run` prints events: as a transcript, or as JSON. */
export function printerOf(id: string, { json }: { readonly json?: boolean }): (event: ConversationEvent) => void {
  if (json) return (event) => void process.stdout.write(`${safeJson(JSON.stringify(event))}\n`);
  const again = `--conversation ${shellWord(id)}`;
  const transcript = new Transcript(`To try now, press Ctrl+C and run this with ${again} --retry and no prompt.`);
  return (event) => outsideForm(() => transcript.show(event));
}
