import {
  callIdOf,
  coveredBy,
  fieldOf,
  isCheckpoint,
  isInsideScript,
  resultOf,
  scriptBoxIdOf,
  toolNameOf,
} from '../base/boxes.js';
import { pictureOf } from '../base/files.js';
import type { ChatBox, Input, PastMessage } from '../base/seam.js';
import type { Ledger } from './ledger.js';
import type { WatchedThread } from './thread.js';
import type { WaitWitness } from './waits.js';

const NOTED_CALLS = 20;
const APPROVAL_NOTE = /^\[Box (\d+) awaits the user's approval\]\n/gm;
const OPEN_NOTE = /^\[Box (\d+) has been open for .*\]\n/gm;
const PICTURE = /\n\[data:.*\]/g;

const forModel = (boxes: readonly ChatBox[]) => boxes.filter((box) => !isInsideScript(box));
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
  const due = forModel(
    thread.submitted ? history.slice(thread.submitted).filter((box) => !isOwn(box)) : replay(history),
  );
  const expected = [
    ...due.map((box) => shown(ledger, box, thread.submitted > 0) + shownPicture(box)),
    `[Box ${through + 1} | Agent Response]\n`,
  ].join('\n');
  const problem = `${thread.name} got boxes ${headersIn(text)}, and not exactly boxes ${headersIn(expected)}.`;
  const got = comparable(text).replace(APPROVAL_NOTE, '').replace(OPEN_NOTE, '');
  if (got !== expected) {
    const sameText = got.replace(PICTURE, '') === expected.replace(PICTURE, '');
    ledger.require(sameText, 'misses nothing', problem);
    ledger.require(false, 'attachments', `${thread.name} did not get each picture just after its box.`);
  }
  checkOpenNotes(ledger, history, due, text);
  thread.submitted = through;

  for (const [, boxId] of text.matchAll(APPROVAL_NOTE)) {
    const news = waits.approvalsOf(ledger.history[Number(boxId) - 1]).find((callId) => !thread.announced.has(callId));
    ledger.require(news, 'approval', `the model was told wrongly, or twice, that box ${boxId} awaits approval.`);
    if (news) thread.announced.add(news);
  }
  if (!past) return;
  const words = due
    .filter(({ type, contents }) => type === 'Agent Response' && contents)
    .map(({ contents }) => contents);
  const spoken = past.filter(({ role }) => role === 'assistant').map(({ input }) => input);
  ledger.require(spoken.join('|') === words.join('|'), 'roles', "the model's role holds other words than its own.");
}

/** A message that the model has yet to answer brings a note on each of its calls that is open, and nothing else does. */
function checkOpenNotes(ledger: Ledger, history: readonly ChatBox[], due: readonly ChatBox[], text: string): void {
  const noted = [...text.matchAll(OPEN_NOTE)].map(([, id]) => Number(id));
  const isMessage = ({ type }: ChatBox) => type === 'User Message';
  const tellsOfJob = ({ type, contents }: ChatBox) => type === 'System Message' && contents.includes('not be ended');
  const lastOwn = due.findLastIndex(({ type }) => type === 'Tool Call' || type.startsWith('Agent '));
  const mustTell = due.slice(lastOwn + 1).some(isMessage);
  const open = forModel(openCalls(history)).map(({ id }) => id);
  const isRight =
    noted.length > 0
      ? due.some((box) => isMessage(box) || tellsOfJob(box)) && `${noted}` === `${open.slice(-NOTED_CALLS)}`
      : !mustTell || open.length === 0;
  ledger.require(isRight, 'open notes', `the model was told that boxes [${noted}] are open, and they are [${open}].`);
}

export function checkSummaryPrompt(ledger: Ledger, thread: WatchedThread, prompt: string): void {
  const { history } = ledger;
  const from = coveredBy(history.findLast(isCheckpoint));
  const goesOn = Number(/^\(Box (\d+) goes on\.\)$/m.exec(prompt)?.[1] ?? 0);
  thread.submitted = headersIn(prompt).at(-1) ?? goesOn;
  const due = forModel(history.slice(from, thread.submitted)).filter((box) => !isCheckpoint(box));
  const [first = '', ...rest] = due.map((box) => shown(ledger, box));
  // A box that is too large for one request begins in a request of its own, and goes on in the next.
  const isSpread = goesOn ? due[0]?.id === goesOn : rest.length === 0 && first.length > 1000;
  const parts = isSpread ? (goesOn ? rest : [first.slice(0, 1000)]) : [first, ...rest];
  const hasBoxes = comparable(prompt).includes(parts.join('\n'));
  const hasLastSummary = !(goesOn || from) || prompt.includes(`summary through ${goesOn || from}>`);
  const problem = `a summary was asked for without all of boxes 1 to ${thread.submitted}.`;
  ledger.require(hasBoxes && hasLastSummary, 'checkpoint', problem);
}

/** A box with its note, in the form that `comparable` gives. */
function shown({ arrivals, control }: Ledger, box: ChatBox, isEcho = false): string {
  const { id, type, hiddenType } = box;
  const text = `[Box ${id} | ${type}]\n${bodyOf(box, isEcho, control.imported)}`;
  if (hiddenType === 'meanwhile.stopped/v1') return `[Box ${id} is unfinished: the user stopped it]\n${text}`;
  if (id <= control.imported) return text;
  if (type === 'User Message' || type === 'System Message')
    return `${text}\n[Box ${id} was sent ${Math.floor((arrivals[id - 1] ?? 0) / 1000)}]`;
  return text;
}

/** A call is named by its box number, and the thread that has just written one gets only its name. */
function bodyOf(box: ChatBox, isEcho: boolean, imported: number): string {
  const { type, contents } = box;
  if (type === 'Tool Attachment') return contents.replace(/^Call ID: .*\n/, '');
  if (type === 'Tool Call') return toolNameOf(box) + (isEcho ? '' : fieldOf(box, /\nArguments:(\n.*)/s));
  const callBoxId = Number(fieldOf(box, /\nOriginating Call Box ID: (\d+)/));
  const scriptBoxId = scriptBoxIdOf(box);
  const label = scriptBoxId ? `${callIdOf(box)} (${toolNameOf(box)} in script ${scriptBoxId})` : callBoxId;
  if (type === 'Tool Message') return `Call ${label}:\n${fieldOf(box, /\nMessage:\n(.*)/s)}`;
  if (type !== 'Tool Result') return contents;
  const { status, text } = resultOf(box);
  return `Call ${label} ${status}${callBoxId > imported ? ' after' : ''}:\n${text}`;
}

function shownPicture(box: ChatBox): string {
  const picture = pictureOf(box);
  return picture ? `\n[data:image/png;base64,${picture}]` : '';
}

/** Turns the notes' dates into seconds since 1970, which no time zone changes, and drops their rounded durations. */
function comparable(text: string): string {
  return text
    .replace(/^(\[Box \d+ was sent) (\S+)\]/gm, (_note, lead, date) => `${lead} ${Date.parse(date) / 1000}]`)
    .replace(/(Tool Result\]\nCall \d+ \w+ after)(?: [\d.]+ (?:s|min|h))+/g, '$1');
}

/** The checkpoint, the calls that were open at its last box, and every later box. */
function replay(history: readonly ChatBox[]): ChatBox[] {
  const checkpoint = history.findLast(isCheckpoint);
  const covered = history.slice(0, coveredBy(checkpoint));
  const later = history.slice(covered.length).filter((box) => !isCheckpoint(box));
  return [...(checkpoint ? [checkpoint] : []), ...openCalls(covered), ...later];
}

function openCalls(boxes: readonly ChatBox[]): ChatBox[] {
  const ended = new Set(boxes.filter(({ type }) => type === 'Tool Result').map(callIdOf));
  return boxes.filter((box) => box.type === 'Tool Call' && !ended.has(callIdOf(box)));
}
