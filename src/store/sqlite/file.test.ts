import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { temporaryFolder } from '../../../test/support/stores.js';
import { openDatabase } from './file.js';

test('commits and checkpoints are flushed to the disk itself, each time the file is opened', () => {
  const path = join(temporaryFolder(), 'meanwhile.db');
  openDatabase(path).close();
  const db = openDatabase(path);
  onTestFinished(() => void db.close());
  const settings = ['synchronous', 'fullfsync', 'checkpoint_fullfsync'];
  expect(settings.map((name) => db.pragma(name, { simple: true }))).toEqual([2, 1, 1]);
});
