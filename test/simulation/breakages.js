import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { BUILD, loadProduct, ROOT } from './product.js';

/** Bugs to put into a copy of the build, each with the rule that must catch it. */
export const BREAKAGES = {
  'launch-before-store': {
    rule: 'stored first',
    file: 'runtime/actor.js',
    find: 'new Journal(lease,',
    replace: `new Journal({ ...lease, commit: (change) => {
      this.#calls.start(change.control.calls);
      return lease.commit(change);
    } },`,
  },
  'completion-clears-owed': {
    rule: 'owed',
    file: 'runtime/model-thread.js',
    find: "control.owed = journal.state.status().kind === 'running';",
    replace: 'control.owed = false;',
  },
  'inbox-moves-in-two-writes': {
    rule: 'inbox',
    file: 'runtime/journal.js',
    find: 'await this.#lease.commit(',
    replace: `if (drained) {
      const { control } = this.#stored;
      await this.#lease.commit({ at: this.#clock.now(), control, boxes: [], drained, inbox: [], keys: new Map() });
    }
    await this.#lease.commit(`,
  },
};

export async function loadBrokenProduct(name) {
  if (!Object.hasOwn(BREAKAGES, name)) throw new Error(`Choose one of: ${Object.keys(BREAKAGES).join(', ')}.`);
  const { file, find, replace } = BREAKAGES[name];
  // Inside the project, so that the copy finds its dependencies.
  await mkdir(join(ROOT, '.scratch'), { recursive: true });
  const copy = await mkdtemp(join(ROOT, '.scratch', 'broken-'));
  try {
    await cp(BUILD, copy, { recursive: true, filter: (path) => !path.endsWith('.d.ts') });
    const parts = (await readFile(join(copy, file), 'utf8')).split(find);
    if (parts.length !== 2) throw new Error(`${name} no longer applies: ${file} must hold \`${find}\` exactly once.`);
    await writeFile(join(copy, file), parts.join(replace));
    return await loadProduct(copy);
  } finally {
    await rm(copy, { recursive: true });
  }
}
