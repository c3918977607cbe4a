import { join } from 'node:path';
import Database from 'better-sqlite3';
import { open } from '../../../dist/index.js';
import { ConversationState } from '../../../dist/state/index.js';
import type { Place } from '../contenders/contender.js';
import { timed } from '../measure.js';
import { prompt } from '../model/plans.js';

// The parts of the `history` row. Each is called in a new process, so none finds its code already compiled.

const ID = 'long';
const PROSE = 'The quick brown fox jumps over the lazy dog. ';
/** No model could read the whole history, so like any that long it has a checkpoint near its end. */
const UNSUMMARISED = 100;
const TURNS = 30;

/** Stores exchanges of five boxes: a message, a response, a call, its result and an answer. Returns the ID. */
export async function fill({ data }: Place, boxes: number): Promise<string> {
  const state = new ConversationState(new Uint8Array(12));
  const begin = () => Number(state.begin()?.job);
  while (state.boxes().length < boxes) {
    if (boxes > UNSUMMARISED && state.boxes().length === boxes - UNSUMMARISED) {
      state.acceptCheckpoint({ summary: PROSE.repeat(50), through: state.boxes().length });
    }
    const box = { type: 'User Message', contents: PROSE.repeat(2), hiddenType: '', hiddenContents: '' };
    state.accept({ kind: 'box', box });
    const job = begin();
    const calls = state.prepareStage(job, PROSE, [{ kind: 'call', name: 'search', arguments: '{"query":"fox"}' }]);
    for (const { toolCallId } of calls) state.acceptToolReturn(toolCallId, { status: 'ok', text: PROSE.repeat(10) });
    const flush = state.prepareMailboxFlush(job);
    if (flush) state.commitMailboxFlush(flush);
    state.complete(job, { items: [{ kind: 'text', text: PROSE.repeat(5) }] });
  }
  const runtime = await open({ data });
  const lines = state.boxes().map((box) => JSON.stringify(box));
  await runtime.import(ID, lines.slice(0, boxes).join('\n'));
  await runtime.close();
  return ID;
}

/** One query through the same driver, with nothing parsed or checked. */
export function readRows({ data }: Place): Promise<number> {
  return timed(() => new Database(join(data, 'meanwhile.db')).prepare('SELECT * FROM boxes').raw().all());
}

/** Opens the store, and reads and checks the whole history. */
export async function reopen({ data }: Place): Promise<number> {
  let close = async () => {};
  const ms = await timed(async () => {
    const runtime = await open({ data });
    close = () => runtime.close();
    await runtime.conversation(ID);
  });
  await close();
  return ms;
}

/** Times the first turn, which starts Codex and replays; then later turns, and the `send` that stores their message. */
export async function append({
  data,
  home,
}: Place): Promise<{ firstTurn: number; appends: number[]; turns: number[] }> {
  const runtime = await open({ data, codex: { home } });
  const chat = await runtime.conversation(ID);
  const firstTurn = await timed(() => chat.ask(prompt('turn', ID)));
  const appends: number[] = [];
  const turns: number[] = [];
  while (appends.length < TURNS) {
    const sent = await timed(() => chat.send(prompt('turn', ID)));
    appends.push(sent);
    turns.push(sent + (await timed(() => chat.settled())));
  }
  await runtime.close();
  return { firstTurn, appends, turns };
}
