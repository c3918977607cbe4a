// The diff and the undo of a conversation. Their code is loaded on first use.
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { AGENT_RESPONSE, newBox, SYSTEM_MESSAGE, TOOL_CALL } from '../../boxes/box.js';
import { isMessage, titleOf } from '../../boxes/message.js';
import { isInsideScript } from '../../boxes/script-boxes.js';
import type { Command } from '../../domain/commands.js';
import { isHeld, stateOf } from '../../domain/overview.js';
import type { PlanUndoOptions, UndoOptions, UndoPlan, WorkspaceDiff } from '../../interface/undo.js';
import { descendantsOf, readBoxes } from '../../store/pages.js';
import { type Description, notFound } from '../../store/store.js';
import { lookUpHooks } from '../agents/lookup.js';
import { parseArgument } from '../arguments.js';
import { changeOwnerOf } from '../calls/change-owner.js';
import { Redactor } from '../calls/redactor.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';

const PAGE_BOXES = 200;
/** How many files the model is told of by name, in each list. */
const NAMED_FILES = 50;

const PlanArguments = z.strictObject({ redo: z.boolean().optional(), uncertain: z.boolean().optional() });
const UndoArguments = PlanArguments.extend({ plan: z.string().optional() });

/** What one conversation has changed in its workspace. */
export class Changes {
  readonly #env: Environment;
  readonly #feed: Feed;

  constructor(env: Environment, feed: Feed) {
    this.#env = env;
    this.#feed = feed;
  }

  async diff(): Promise<WorkspaceDiff> {
    const { owner, redactor } = await this.#open();
    const { diffOf } = await import('../../tools/standard/undo/diff.js');
    const diff = await diffOf(owner, (change) => redactor.change(change));
    return { ...diff, notes: diff.notes.map((note) => redactor.text(note)) };
  }

  async plan(given: PlanUndoOptions): Promise<UndoPlan> {
    const options = parseArgument('options', PlanArguments, given);
    const { owner, redactor } = await this.#open();
    const { planUndo } = await import('../../tools/standard/undo/undo.js');
    return redacted(await planUndo(owner, (box) => this.#exchangeOf(box), options), redactor);
  }

  /** `send` takes the note for the model to the conversation's owner. */
  async undo(given: UndoOptions, send: (command: Command) => Promise<unknown>): Promise<UndoPlan> {
    const options = parseArgument('options', UndoArguments, given);
    const { owner, redactor, description } = await this.#open();
    if (stateOf(description) === 'running' && !isHeld(description))
      throw new MeanwhileError('busy', 'The model is at work, so nothing was undone. Wait for it, or stop it first.');
    const { undo } = await import('../../tools/standard/undo/undo.js');
    const tell = (done: UndoPlan) =>
      send({ type: 'note', box: newBox(SYSTEM_MESSAGE, noteOf(redacted(done, redactor), options)) });
    return redacted(await undo(owner, (box) => this.#exchangeOf(box), options, tell), redactor);
  }

  async #open() {
    const { store, agents, snapshots } = this.#env;
    const { id, incarnation, ended } = this.#feed;
    if (ended) throw ended;
    const description = await store.describe(id);
    if (description?.incarnation !== incarnation) throw notFound(id);
    if (description.parent !== undefined) {
      const problem = "A sub-agent's changes belong to the conversation that started it";
      throw new MeanwhileError('invalid_state', `${problem}, ${JSON.stringify(description.parent)}.`);
    }
    if (snapshots === undefined) throw new MeanwhileError('invalid_state', 'This runtime keeps no snapshots.');
    // A change may be a sub-agent's, so their hooks apply too.
    const descendants = await descendantsOf(store, id);
    const below = descendants.flatMap(({ agent }) => (agents.find(agent) ? agent : []));
    const { hooks } = agents.below(below, agents.of(description));
    const redacts = [...hooks.redacts];
    for (const child of descendants) redacts.push(...(await namedRedacts(this.#env, child)));
    const redactor = new Redactor({ ...hooks, redacts: [...new Set(redacts)] }, description.control.settings.context);
    return { description, redactor, owner: changeOwnerOf(snapshots, description) };
  }

  /**
   * An exchange does not end while a server runs. So for an undo, one also begins with each message that comes after the
   * model has ended its turn. History is read backwards from `boxId`.
   */
  async #exchangeOf(boxId: number): Promise<{ after: number; message: string }> {
    const { store } = this.#env;
    let found = { after: 0, message: '' };
    let followsMessage = false;
    for (let through = boxId; through > 0; through -= PAGE_BOXES) {
      const from = Math.max(0, through - PAGE_BOXES);
      const ends = await store.readExchanges(this.#feed, from + 1, PAGE_BOXES);
      for (const { box } of (await readBoxes(store, this.#feed, from, through)).reverse()) {
        const isEnd = box.type === AGENT_RESPONSE || ends.some((end) => end.through === box.id);
        if (followsMessage && isEnd) return { ...found, after: box.id };
        if (box.type === TOOL_CALL && !isInsideScript(box)) followsMessage = false;
        if (!isMessage(box)) continue;
        followsMessage = true;
        found = { ...found, message: titleOf([box]) || found.message };
      }
    }
    return found;
  }
}

function redacted(plan: UndoPlan, redactor: Redactor): UndoPlan {
  return {
    ...plan,
    files: plan.files.map((file) => ({ ...file, path: redactor.text(file.path) })),
    left: plan.left.map((file) => ({ ...file, path: redactor.text(file.path) })),
    notes: plan.notes.map((note) => redactor.text(note)),
  };
}

function noteOf({ files, left }: UndoPlan, { redo }: UndoOptions): string {
  const line = (label: string, listed: readonly { path: string }[]) => {
    const names = listed.slice(0, NAMED_FILES).map(({ path }) => JSON.stringify(path));
    const more = listed.length > NAMED_FILES ? ` and ${listed.length - NAMED_FILES} more` : '';
    return listed.length > 0 ? `\n${label}: ${names.join(', ')}${more}.` : '';
  };
  const withAction = (wanted: string) => files.filter(({ action }) => action === wanted);
  return (
    (redo
      ? 'The user has taken back an undo, so your changes to these files are in place again.'
      : 'The user has undone your changes to these files. Do not make them again unless you are asked to.') +
    line('Restored', withAction('restore')) +
    line('Recreated', withAction('recreate')) +
    line('Deleted', withAction('delete')) +
    line('Changes that stay', left)
  );
}

/** The `redact` hooks of a child whose agent has one, and is named only by a `tools` function. */
async function namedRedacts(env: Environment, child: Description) {
  if (env.agents.find(child.agent) || !child.control.hookedBy?.includes(child.agent)) return [];
  return (await lookUpHooks(env, child, child.control)).redacts;
}
