import type { ConversationEvent } from '../../index.js';
import { safeJson, shellWord } from '../output/terminal.js';
import { Transcript } from '../output/transcript.js';
import { outsideForm } from './dialogue.js';

/** Each status is printed whole, so with no limit the output would grow with the square of a script's open calls. */
const LISTED_OF_SCRIPT = 20;

/** How `run` prints events: as a transcript, or as JSON. */
export function printerOf(id: string, { json }: { readonly json?: boolean }): (event: ConversationEvent) => void {
  if (json) return (event) => void process.stdout.write(`${safeJson(JSON.stringify(abridged(event)))}\n`);
  const again = `--conversation ${shellWord(id)}`;
  const transcript = new Transcript(`To try now, press Ctrl+C and run this with ${again} --retry and no prompt.`);
  return (event) => outsideForm(() => transcript.show(event));
}

/** Leaves out of a status all but the first of each script's calls that await approval, of its questions and of its others. */
function abridged(event: ConversationEvent): ConversationEvent {
  if (event.type !== 'status') return event;
  const listed = new Map<string, number>();
  const calls = event.status.calls.filter(({ parent, approval, question }) => {
    if (parent === undefined) return true;
    const kind = `${parent} ${approval !== undefined} ${question !== undefined}`;
    const place = (listed.get(kind) ?? 0) + 1;
    listed.set(kind, place);
    return place <= LISTED_OF_SCRIPT;
  });
  return { ...event, status: { ...event.status, calls } };
}
