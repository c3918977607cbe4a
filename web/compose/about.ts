import type { About } from '../../src/interface/about.js';
import { readAbout } from '../api.js';
import { keep, Table } from './kept.js';

// The last answer is kept, so that files can be checked and attached while the server is away.
const answers = new Table<About>('about');

export async function refreshAbout(): Promise<About> {
  const about = await readAbout();
  keep(answers.change('', about));
  return about;
}

export function knownAbout(): About | undefined {
  return answers.rows.get('');
}

export function useAbout(): About | undefined {
  return answers.useRows().get('');
}
