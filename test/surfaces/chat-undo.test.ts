import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { READY } from '../support/chat.js';
import { startModel } from '../support/harness.js';
import { meanwhile, openTerminal, terminalTest } from '../support/tmux.js';
import { workspaceWith } from '../tools/undo-support.js';

terminalTest('the chat shows the diff, and undoes and redoes only after a yes', async () => {
  const place = workspaceWith({ 'a.txt': 'one\n', 'b.txt': 'one\n' });
  const odd = 'x\u001b[2J\ndelete y';
  const edits = ['a.txt', 'b.txt'].map((path) => call('edit_file', { path, old_text: 'one', new_text: 'two' }));
  const model = await startModel([calls([...edits, call('write_file', { path: odd, content: '' })]), 'All edited.']);
  const terminal = await openTerminal(model, meanwhile('chat'), { cwd: place.root });
  const enter = (line: string, shown: string | RegExp) => terminal.enter(line).then(() => terminal.shows(shown));
  await terminal.shows(READY);
  await enter('/undo', 'There is nothing to undo.');
  await enter('Edit them', /All edited\.[\s\S]*\n {2}\/help/);
  await enter('/diff a.txt', /This conversation changed\n.*Edited a\.txt.*\n.*@@.*\n.*-one\n.*\+two\n└/);
  await enter('/undo yes', 'Enter /undo first');
  place.write('b.txt', 'mine\n');
  expect(await enter('/undo', 'Take back 2 files, and leave changes in 1 file?')).toMatch(
    /for “Edit them”\n│ restore +a\.txt\n│ delete +x\S+\\u\{a\}delete y\n│ leave +b\.txt: Something else/,
  );
  expect(place.read('a.txt')).toBe('two\n');
  await enter('/undo yes', /Took back 2 files[\s\S]*Changes in 1 file were left/);
  expect([place.read('a.txt'), place.read('b.txt'), existsSync(join(place.root, odd))]).toEqual([
    'one\n',
    'mine\n',
    false,
  ]);
  await enter('/redo', 'Put back 2 files?');
  await enter('/redo yes', 'Put back 2 files, and told the model.');
  expect(place.read('a.txt')).toBe('two\n');
  expect(model.requests).toHaveLength(2);
});
