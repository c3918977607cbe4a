import { callIdOf, coveredBy, isCheckpoint } from '../base/boxes.js';
import { pictureOf } from '../base/files.js';
import type { ChatBox, Input, PastMessage } from '../base/seam.js';
import type { Ledger } from './ledger.js';
import type { WatchedThread } from './thread.js';
import type { WaitWitness } from './waits.js';

const APPROVAL_NOTE = /^\[Box (\d+) awaits the user's approval\]\n/gm;
const PICTURE = /\n\[data:.*\]/g;

const headersIn = (text: string) => [...text.matchAll(/^\[Box (\d+) \| /gm)].map(([, id]) => Number(id));

/** An input as text, with each picture in the place where the model sees it. */
export function textOf(input: Input): string {
  if (typeof input === 'string') return input;
  return input.map((part) => (typeof part === 'string' ? part : `\n[${part.image}]`)).join('');
}

/** The messages of a submission as one text, whatever their roles. */
export function joinMessages(past: readonly PastMessage[], input: string): string {
  return past.map(({ role, input }) => (role === 'assistant' ? `${input}\n` : textOf(input))).join('') + input;
}

/**
 * Compares a submission, to the letter, with what the stored history says that its thread has yet to read.
 * `past` is given for the start of a turn, which is the only time that the model's words can go in its own role.
 */
export function checkInput(
  ledger: Ledger,
  waits: WaitWitness,
  thread: WatchedThread,
  text: string,
  past?: readonly PastMessage[],
): void {
  const through = (headersIn(text).at(-1) ?? 0) - 1;
  ledger.require(through <= ledger.history.length, 'stored first', `the model got box ${through} unstored.`);
  const history = ledger.history.slice(0, through);
  const isOwn = ({ type, contents }: ChatBox) =>
    type === 'Agent Message' || (type === 'Agent Response' && (!contents || contents.includes(`<${thread.name} `)));
  const due = thread.submitted ? history.slice(thread.submitted).filter((box) => !isOwn(box)) : replay(history);
  const expected = [
    ...due.map((box) => shown(ledger, box) + shownPicture(box)),
    `[Box ${through + 1} | Agent Response]\n`,
  ].join('\n');
  const problem = `${thread.name} got boxes ${headersIn(text)}, and not exactly boxes ${headersIn(expected)}.`;
  const got = comparable(text).replace(APPROVAL_NOTE, '');
  if (got !== expected) {
    const sameText = got.replace(PICTURE, '') === expected.replace(PICTURE, '');
    ledger.require(sameText, 'misses nothing', problem);
    ledger.require(false, 'attachments', `${thread.name} did not get each picture just after its box.`);
  }
  thread.submitted = through;

  for (const [, boxId] of text.matchAll(APPROVAL_NOTE)) {
    const box = ledger.history[Number(boxId) - 1];
    const callId = box ? callIdOf(box) : '';
    const isNews = waits.hasAskedApproval(callId) && !thread.announced.has(callId);
    ledger.require(isNews, 'approval', `the model was told wrongly, or twice, that box ${boxId} awaits approval.`);
    thread.announced.add(callId);
  }
  if (!past) return;
  const words = due
    .filter(({ type, contents }) => type === 'Agent Response' && contents)
    .map(({ contents }) => contents);
  const spoken = past.filter(({ role }) => role === 'assistant').map(({ input }) => input);
  ledger.require(spoken.join('|') === words.join('|'), 'roles', "the model's role holds other words than its own.");
}

export function checkSummaryPrompt(ledger: Ledger, thread: WatchedThread, prompt: string): void {
  const { history } = ledger;
  const from = coveredBy(history.findLast(isCheckpoint));
  thread.submitted = headersIn(prompt).at(-1) ?? 0;
  const due = history.slice(from, thread.submitted).filter((box) => !isCheckpoint(box));
  const hasBoxes = comparable(prompt).includes(due.map((box) => shown(ledger, box)).join('\n'));
  const hasLastSummary = !from || prompt.includes(`summary through ${from}>`);
  const problem = `a summary was asked for without all of boxes 1 to ${thread.submitted}.`;
  ledger.require(hasBoxes && hasLastSummary, 'checkpoint', problem);
}

/** A box with its note, in the form that `comparable` gives. */
function shown({ arrivals, control }: Ledger, { id, type, contents, hiddenType }: ChatBox): string {
  const text = `[Box ${id} | ${type}]\n${contents}`;
  if (hiddenType === 'meanwhile.stopped/v1') return `[Box ${id} is unfinished: the user stopped it]\n${text}`;
  if (id <= control.imported) return text;
  if (type === 'User Message' || type === 'System Message')
    return `${text}\n[Box ${id} was sent ${Math.floor((arrivals[id - 1] ?? 0) / 1000)}]`;
  const callBoxId = Number(/\nOriginating Call Box ID: (\d+)/.exec(contents)?.[1]);
  return type === 'Tool Result' && callBoxId > control.imported ? `${text}\n[Box ${id} came after its call]` : text;
}

function shownPicture(box: ChatBox): string {
  const picture = pictureOf(box);
  return picture ? `\n[data:image/png;base64,${picture}]` : '';
}

/** Turns the notes' dates into seconds since 1970, which no time zone changes, and drops their rounded durations. */
function comparable(text: string): string {
  return text
    .replace(/^(\[Box \d+ was sent) (\S+)\]/gm, (_note, lead, date) => `${lead} ${Date.parse(date) / 1000}]`)
    .replace(/^(\[Box \d+ came)(?: [\d.]+ (?:s|min|h))+/gm, '$1');
}

/** The checkpoint, the calls that were open at its last box, and every later box. */
function replay(history: readonly ChatBox[]): ChatBox[] {
  const checkpoint = history.findLast(isCheckpoint);
  const covered = history.slice(0, coveredBy(checkpoint));
  const ended = new Set(covered.filter(({ type }) => type === 'Tool Result').map(callIdOf));
  const open = covered.filter((box) => box.type === 'Tool Call' && !ended.has(callIdOf(box)));
  const later = history.slice(covered.length).filter((box) => !isCheckpoint(box));
  return [...(checkpoint ? [checkpoint] : []), ...open, ...later];
}
