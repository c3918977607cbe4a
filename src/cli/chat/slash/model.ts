import { type Models, switchTo } from '../../../interface/models.js';
import { usageError } from '../../output/report.js';
import { dim } from '../../output/style.js';
import { oneLine } from '../../output/terminal.js';
import { prefixed, prose } from '../display/layout.js';
import type { CommandContext } from './context.js';

const HOW = 'Switch with /model NAME, /model EFFORT or /model NAME EFFORT. /model default undoes it.';

export async function model({ chat, log, header }: CommandContext, text: string): Promise<void> {
  const models = await header.read(chat);
  if (!text) {
    const rows = models.available.flatMap(({ model: name, description, efforts }) => [
      prefixed(name === models.current.model ? '› ' : '  ', prose([name, description].filter(Boolean).join(': '))),
      ...(efforts.length > 0 ? [prefixed('    ', prose(efforts.join(', '), dim))] : []),
    ]);
    log.add((width) => rows.flatMap((draw) => draw(width)));
    log.note(`In use: ${modelText(models.current)}. ${HOW}`);
    return;
  }
  await chat.update(chosenSettings(models, text));
  // The header announces a switch.
  const now = modelText((await header.read(chat)).current);
  if (now === modelText(models.current)) log.note(`The conversation uses ${now} already.`);
}

/** What `/model TEXT` changes. A name that Codex does not list is refused, since a mistyped one would stall the next turn. */
export function chosenSettings({ current, available }: Models, text: string) {
  if (text === 'default') return { model: null, effort: null };
  const [first = '', second, ...extra] = text.split(/\s+/);
  if (extra.length > 0) throw usageError(HOW);
  const chosen = available.find((each) => each.model === first);
  if (!chosen) {
    const inUse = available.filter((each) => each.model === current.model);
    const efforts = (inUse.length > 0 ? inUse : available).flatMap((each) => each.efforts);
    if (second === undefined && efforts.includes(first)) return { effort: first };
    throw usageError(`${oneLine(first)} is no listed model, and no effort of ${current.model}. /model lists them.`);
  }
  if (second !== undefined && !chosen.efforts.includes(second)) {
    throw usageError(`${first} has no effort ${oneLine(second)}. It has: ${chosen.efforts.join(', ') || 'none'}.`);
  }
  return second === undefined ? switchTo(chosen, current) : { model: first, effort: second };
}

export function modelText({ model: name, effort }: Models['current']): string {
  return effort === undefined ? name : `${name} with ${effort} effort`;
}
