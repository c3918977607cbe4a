import type { PlanUndoOptions, UndoOptions, UndoPlan } from '../../../client/index.js';
import { revealHidden } from '../../../view/text/hidden-characters.js';
import { diffRows, type Row } from '../../output/diff.js';
import { usageError } from '../../output/report.js';
import { dim, type Style, unstyled, yellow } from '../../output/style.js';
import { count } from '../../output/terminal.js';
import { marked } from '../display/layout.js';
import { frame } from '../display/log.js';
import type { CommandContext } from './context.js';

/** The most files that one list names. */
const SHOWN_FILES = 200;

/** For each screen, the undo that it has shown and that waits for a yes. */
const offered = new WeakMap<CommandContext, UndoOptions>();

export async function diff({ chat, log }: CommandContext, path: string): Promise<void> {
  const { changes, uncertain, notes } = await chat.diff();
  const wanted = path.replace(/^\.\/|\/$/g, '');
  const lists = [
    { title: 'This conversation changed', all: changes },
    { title: 'Changed while a long command ran, perhaps by somebody else', all: uncertain },
  ]
    .map(({ title, all }) => ({
      title,
      all: all.filter((each) => !wanted || `${each.path}/`.startsWith(`${wanted}/`)),
    }))
    .filter(({ all }) => all.length > 0);
  for (const { title, all } of lists) log.add(frame(title, marked(diffRows(all))));
  for (const note of notes) log.note(note);
  if (lists.length === 0 && notes.length === 0)
    log.note(wanted ? `This conversation has changed nothing at ${path}.` : 'This conversation has changed no files.');
}

export async function undo(context: CommandContext, text: string): Promise<void> {
  if (text === 'yes') return confirm(context, 'undo');
  if (text !== '' && text !== 'all') throw usageError('/undo lists what it would take back, and /undo yes does it.');
  return offer(context, 'undo', { uncertain: text === 'all' });
}

export async function redo(context: CommandContext, text: string): Promise<void> {
  if (text === 'yes') return confirm(context, 'redo');
  if (text !== '') throw usageError('/redo lists what it would put back, and /redo yes does it.');
  return offer(context, 'redo', { redo: true });
}

async function offer(context: CommandContext, name: 'undo' | 'redo', options: PlanUndoOptions): Promise<void> {
  const { chat, log } = context;
  offered.delete(context);
  const plan = await chat.planUndo(options);
  const { id, message, files, left, notes } = plan;
  const title = `${name === 'undo' ? 'Undo' : 'Redo'} the changes${message ? ` for “${oneRow(message)}”` : ''}`;
  if (files.length + left.length > 0) log.add(frame(title, marked(rowsOf(plan))));
  for (const note of notes) log.note(note);
  if (id === undefined) return log.note(`There is nothing to ${name}.`);
  offered.set(context, { ...options, plan: id });
  if (hasUncertain(left))
    log.note('If the command made those changes, use /undo all to include them. /diff shows them.');
  const rest = left.length > 0 ? `, and leave changes in ${count(left.length, 'file')}` : '';
  if (files.length > 0)
    log.note(`${name === 'undo' ? 'Take' : 'Put'} back ${count(files.length, 'file')}${rest}? Enter /${name} yes`);
  else log.note(`There is no file to ${name} in that exchange. /${name} yes passes over it.`);
}

async function confirm(context: CommandContext, name: 'undo' | 'redo'): Promise<void> {
  const { chat, log } = context;
  const options = offered.get(context);
  if (!options || (options.redo ?? false) !== (name === 'redo'))
    throw usageError(`Enter /${name} first, to see the files.`);
  const { files, left } = await chat.undo(options);
  offered.delete(context);
  const failed = left.filter(({ reason }) => reason === 'failed');
  if (failed.length > 0) log.add(frame('Not changed', marked(rowsOf({ files: [], left: failed }))));
  if (files.length === 0) log.note('No file was changed.');
  else if (name === 'redo') log.note(`Put back ${count(files.length, 'file')}, and told the model.`);
  else log.note(`Took back ${count(files.length, 'file')}, and told the model. /redo reverses that.`);
  if (left.length === 0) return;
  // The next /undo all would go on to the exchange before.
  const how = hasUncertain(left) ? ' To include the uncertain ones, use /redo and then /undo all.' : '';
  log.note(`Changes in ${count(left.length, 'file')} were left as they are.${how}`);
}

function hasUncertain(left: UndoPlan['left']): boolean {
  return left.some(({ reason }) => reason === 'uncertain');
}

function rowsOf({ files, left }: Pick<UndoPlan, 'files' | 'left'>): Row[] {
  const row = (mark: string, text: string, style: Style) => ({ mark: mark.padEnd(9), text: oneRow(text), style });
  const some = (rows: Row[]) =>
    rows.length > SHOWN_FILES
      ? [...rows.slice(0, SHOWN_FILES), row('', `… and ${count(rows.length - SHOWN_FILES, 'more file')}`, dim)]
      : rows;
  return [
    ...some(files.map(({ action, path }) => row(action, path, unstyled))),
    ...some(left.map(({ path, why }) => row('leave', `${path}: ${why}`, yellow))),
  ];
}

/** A line break in a file's name could pass for another file. */
function oneRow(text: string): string {
  return revealHidden(text).replaceAll('\n', '\\u{a}');
}
