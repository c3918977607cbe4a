import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Snapshots, withSnapshots } from '../../src/tools/standard/undo/database.js';
import { BRIEF_MS, PLAIN_FOLDER } from '../../src/tools/standard/undo/limits.js';
import { deleteSnapshots, foldersOfOwner } from '../../src/tools/standard/undo/owners.js';
import { ownRuns } from '../../src/tools/standard/undo/recorder.js';
import { deferred } from '../support/harness.js';
import { brief, conversationIn, GIT, holds, treeOf, workspaceWith } from './undo-support.js';

vi.mock('../../src/tools/standard/undo/limits.js', async (original) =>
  (await import('./undo-limits.js')).patient(await original()),
);

const programs = vi.hoisted(() => ({ path: undefined }));
vi.mock('../../src/tools/standard/access/git.js', async (original) => {
  const real = await original();
  return {
    ...real,
    get SYSTEM_PATH() {
      return programs.path ?? real.SYSTEM_PATH;
    },
  };
});

function withBounds(bounds: object): void {
  const usual = { ...PLAIN_FOLDER };
  Object.assign(PLAIN_FOLDER, bounds);
  onTestFinished(() => void Object.assign(PLAIN_FOLDER, usual));
}

/** Does `work` while the clock is ahead, so that every file looks old enough to be left to git's index. */
async function later(work: () => Promise<unknown>): Promise<void> {
  const now = Date.now;
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => now() + 5_000);
  await work().finally(() => spy.mockRestore());
}

describe('what comes back', () => {
  test('an undo and a redo restore bytes, modes, links, odd names and nested repositories exactly', async () => {
    const place = workspaceWith({
      '.gitattributes': '* text=auto eol=lf ident\n',
      'crlf.txt': '\uFEFFone $Id$\r\ntwo\r\n\r\n',
      'utf16.txt': Buffer.from('\uFEFFhé', 'utf16le'),
      'was-file': 'file',
      'was-folder/inner': 'inner',
      'nested/deep/code.c': 'int main;',
      'moved/old.txt': 'moved',
      empty: '',
    });
    place.sh(`${GIT} init -q; ${GIT} -C nested init -q; ${GIT} -C nested/deep init -q; chmod 640 crlf.txt; ln -s nowhere link
      mkdir $'\\xff' kept; for name in $'\\xff/\\xe9' $'a\\nb' ':(top)x' '-rf' '*' ' '; do echo odd > "./$name"; done`);
    const before = treeOf(place.root);
    const chat = conversationIn(place);
    await chat.run(`echo new > crlf.txt; chmod 755 utf16.txt; ln -sfn /etc link; rm -r was-file was-folder empty $'\\xff' $'a\\nb' ./-rf
      mkdir -p was-file/a new/er; echo x > was-file/a/b; echo y > was-folder; echo z > new/er/file; mv moved elsewhere
      echo more >> nested/deep/code.c; echo more >> ':(top)x'; echo more >> '*'; echo more >> ' '`);
    const after = treeOf(place.root);

    expect((await chat.undo()).left).toEqual([]);
    // The folder that was moved is older than the command, so it stays, empty.
    expect(treeOf(place.root)).toEqual({ ...before, '/elsewhere': expect.any(String) });
    expect((await chat.diff()).changes).toEqual([]);
    expect((await chat.undo({ redo: true })).left).toEqual([]);
    expect(treeOf(place.root)).toMatchObject(after);
    expect(await chat.plan({ redo: true })).not.toHaveProperty('id');
  });

  test('each undo goes back one exchange, and the diff shows what is left', async () => {
    const place = workspaceWith({ 'a.txt': 'one\n', 'gone.txt': 'bye\n' });
    const chat = conversationIn(place);
    await chat.use('edit_file', { path: 'a.txt', old_text: 'one', new_text: 'two' });
    chat.next();
    await chat.run('echo three > a.txt; rm gone.txt');
    await chat.use('write_file', { path: 'src/new.txt', content: 'new\n' });
    chat.next();
    await chat.run('ls');
    expect((await chat.diff()).changes).toEqual([
      { path: 'a.txt', kind: 'edited', diff: '@@ -1,1 +1,1 @@\n-one\n+three\n' },
      { path: 'gone.txt', kind: 'deleted', diff: '@@ -1,1 +0,0 @@\n-bye\n' },
      { path: 'src/new.txt', kind: 'created', diff: '@@ -0,0 +1,1 @@\n+new\n' },
    ]);
    expect(brief(await chat.undo())).toEqual(['restore a.txt', 'recreate gone.txt', 'delete src/new.txt']);
    expect(readdirSync(place.root)).toEqual(['a.txt', 'gone.txt']);
    expect((await chat.diff()).changes).toMatchObject([{ diff: '@@ -1,1 +1,1 @@\n-one\n+two\n' }]);
    await chat.undo();
    expect(place.read('a.txt')).toBe('one\n');
    expect(await chat.undo()).toEqual({ message: '', files: [], left: [], notes: [] });
    expect(chat.told).toHaveLength(2);
    await chat.undo({ redo: true });
    await chat.undo({ redo: true });
    expect(place.read('a.txt')).toBe('three\n');
  });

  test("the user's repository is not touched, and nothing that its settings name is run", async () => {
    const place = workspaceWith({ '.gitattributes': '* filter=spy diff=spy\n', 'app/a.txt': 'one' });
    const spy = `touch ${place.top}/ran; cat`;
    place.sh(`${GIT} init -q; git add -A; ${GIT} commit -qm one
      for key in core.fsmonitor core.pager filter.spy.clean filter.spy.smudge diff.spy.textconv; do git config $key '${spy}'; done
      printf '#!/bin/sh\\n${spy}' > .git/hooks/post-index-change; chmod +x .git/hooks/*`);
    const repository = treeOf(join(place.root, '.git'), { times: true });
    const chat = conversationIn(place, 'a', { root: join(place.root, 'app') });
    await chat.run('echo two > app/a.txt; echo outside > b.txt');
    await chat.use('write_file', { path: 'c.txt', content: 'c' });
    await chat.diff();
    expect(brief(await chat.undo())).toEqual(['restore a.txt', 'delete c.txt']);
    expect(treeOf(join(place.root, '.git'), { times: true })).toEqual(repository);
    expect(existsSync(join(place.top, 'ran'))).toBe(false);
  });

  test('in a large workspace, where git finds the changes, none is missed', async () => {
    const many = Array.from({ length: 520 }, (_, at) => [`app/many/${at}`, `file ${at}`]);
    const place = workspaceWith({
      ...Object.fromEntries(many),
      'app/away/a': 'a',
      'app/nested/n': 'n',
      'app/empty': '',
    });
    place.sh(`${GIT} init -q; ${GIT} -C app/nested init -q; ln -s many/1 app/link
      find app -exec touch -h -t 202001010000 {} +`);
    const chat = conversationIn(place, 'a', { root: join(place.root, 'app') });
    await later(() => chat.run('true'));
    const [folder] = foldersOfOwner(chat.owner);
    const count = (table: string) =>
      withSnapshots(folder, (snapshots) => snapshots.all(`SELECT path FROM ${table}`).length);
    await chat.run('true');
    expect([await count('files WHERE indexed = 1'), await count('watched')]).toEqual([524, 1]);

    const before = treeOf(place.root);
    await chat.run(
      'cd app; echo changed > many/1; rm many/2; chmod +x many/3; echo x > empty; echo m > nested/m; mv away there',
    );
    await chat.run('cd app; mv there away');
    await chat.run('cd app; echo changed > away/a');
    expect(brief(await chat.undo())).toEqual([
      'restore away/a',
      'restore empty',
      'restore many/1',
      'recreate many/2',
      'restore many/3',
      'delete nested/m',
    ]);
    expect(treeOf(place.root)).toEqual(before);
    await chat.run('echo many > app/.gitignore; echo NOW-IGNORED > app/many/5');
    expect(holds(place.snapshots, 'NOW-IGNORED')).toBe(false);
    chat.next();
    await chat.run('echo ignored > app/many/4; echo seen > app/away/a');
    expect(brief(await chat.plan())).toEqual(['restore away/a']);
  });
});

describe("other people's changes", () => {
  test('edits between calls stay, and a file that was changed since or in between is refused', async () => {
    const place = workspaceWith({ mine: '0', since: '0', between: '0', first: '0', theirs: '0' });
    const [chat, other] = [conversationIn(place), conversationIn(place, 'b')];
    await chat.run('true');
    place.write('first', 'user');
    await chat.run('for name in since between first theirs; do echo 1 > $name; done');
    for (const name of ['mine', 'between']) place.write(name, 'user');
    await other.run('echo other > theirs; echo other > other');
    await chat.run('echo 2 > between');
    place.write('since', 'user');
    expect(brief(await chat.undo())).toEqual(['restore first', 'changed between', 'changed since', 'changed theirs']);
    expect(['mine', 'since', 'between', 'first', 'theirs'].map(place.read)).toEqual([
      'user',
      'user',
      '2\n',
      'user',
      'other\n',
    ]);
    expect(JSON.stringify((await chat.diff()).changes)).not.toContain('+user');
    place.write('first', 'user again');
    expect(brief(await chat.undo({ redo: true }))).toEqual(['changed first']);
  });

  test('what changes while a server runs is taken back only on request', async () => {
    const place = workspaceWith({ user: '0', both: '0', quick: '0', theirs: '0' });
    const [chat, other] = [conversationIn(place), conversationIn(place, 'b')];
    const stop = await chat.start();
    for (const name of ['user', 'both']) place.write(name, 'user');
    await chat.use('edit_file', { path: 'both', old_text: 'user', new_text: 'model' });
    await chat.run('echo 1 > quick');
    await other.use('edit_file', { path: 'theirs', old_text: '0', new_text: '1' });
    await other.run('echo other > made');
    expect(brief(await chat.plan())).toEqual(['restore both', 'restore quick', 'uncertain both', 'uncertain user']);
    expect(brief(await other.plan())).toEqual(['delete made', 'restore theirs']);
    expect((await chat.diff()).uncertain.map(({ path }) => path)).toEqual(['both', 'user']);
    await chat.undo();
    expect(['user', 'both', 'quick'].map(place.read)).toEqual(['user', 'user', '0']);
    await stop();
    expect(await chat.plan()).not.toHaveProperty('id');
    await chat.undo({ redo: true });
    await chat.undo({ uncertain: true });
    expect(['user', 'both', 'quick', 'theirs'].map(place.read)).toEqual(['0', '0', '0', '1']);
  });

  test('a command that is slow, is cancelled or overlaps with one of another conversation gives no certainty', async () => {
    const place = workspaceWith();
    const [chat, other] = [conversationIn(place), conversationIn(place, 'b')];
    const endSlow = await chat.start({ keepsRunning: false });
    place.write('slow', '');
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + BRIEF_MS + 1);
    await endSlow().finally(() => clock.mockRestore());
    const cancel = new AbortController();
    const endCancelled = await chat.start({ keepsRunning: false, signal: cancel.signal });
    place.write('cancelled', '');
    cancel.abort();
    await endCancelled();
    const endOther = await other.start({ keepsRunning: false });
    await chat.run('touch overlap');
    await endOther();
    expect(brief(await chat.plan())).toEqual(['uncertain cancelled', 'uncertain overlap', 'uncertain slow']);
    expect(brief(await other.plan())).toEqual(['uncertain overlap']);
  });

  test('an undo that would differ from the one shown does nothing', async () => {
    const place = workspaceWith({ a: '0', b: '0' });
    const chat = conversationIn(place);
    await chat.run('echo 1 > a; echo 1 > b');
    const { id } = await chat.plan();
    place.write('a', 'user');
    await expect(chat.undo({ plan: id })).rejects.toMatchObject({ code: 'invalid_state' });
    expect(place.read('b')).toBe('1\n');
    const shown = await chat.plan();
    await chat.undo({ plan: shown.id });
    await expect(chat.undo({ plan: shown.id })).rejects.toMatchObject({ code: 'invalid_state' });
  });
});

describe('ignored and hidden files', () => {
  test('ignored files are left alone, unless the repository tracks them', async () => {
    const place = workspaceWith({
      '.gitignore': '\uFEFF*.log\r\n\r\n.env\r\n',
      'tracked.log': '0',
      '.env': 'OLD-SECRET',
      local: '0',
      global: '0',
    });
    writeFileSync(join(place.top, 'ignore'), 'global\n');
    place.sh(
      `${GIT} init -q; git add -f tracked.log; echo local >> .git/info/exclude; git config core.excludesFile ${place.top}/ignore`,
    );
    const chat = conversationIn(place);
    await chat.run('for name in tracked.log new.log local global; do echo 1 > $name; done');
    await chat.use('edit_file', { path: '.env', old_text: 'OLD', new_text: 'NEW' });
    expect(holds(place.snapshots, '-SECRET')).toBe(false);
    expect((await chat.diff()).changes.map(({ path }) => path)).toEqual(['tracked.log']);
    expect(brief(await chat.undo())).toEqual(['restore tracked.log', 'ignored .env']);
  });

  test('a file that a command only brings to light is not deleted', async () => {
    const place = workspaceWith({
      '.gitignore': '*.env\n',
      'kept.env': 'secret',
      'edited.env': 'secret',
      'moved.env': 'secret',
    });
    const chat = conversationIn(place);
    await expect.poll(() => Date.now() - Number(place.sh('date -r moved.env +%s%3N'))).toBeGreaterThan(50);
    await chat.run(': > .gitignore; sed -i s/secret/other/ edited.env; mv moved.env moved; touch new');
    expect(brief(await chat.undo())).toEqual([
      'restore .gitignore',
      'delete new',
      'not_kept edited.env',
      'not_kept moved',
    ]);
    expect(readdirSync(place.root)).toEqual(['.gitignore', 'edited.env', 'kept.env', 'moved']);
  });

  test('a new file stays if it may be the only copy of one that cannot be brought back', async () => {
    const place = workspaceWith({ 'data.csv': '0'.repeat(21 << 20), 'a.txt': 'one' });
    const chat = conversationIn(place);
    await chat.run('gzip data.csv; echo two > a.txt');
    expect(brief(await chat.plan({ uncertain: true }))).toContain('delete data.csv.gz');
    expect(brief(await chat.undo())).toEqual(['restore a.txt', 'not_kept data.csv', 'uncertain data.csv.gz']);
    expect(readdirSync(place.root)).toEqual(['a.txt', 'data.csv.gz']);
  });

  test('a workspace that the repository around it ignores has undo all the same', async () => {
    const place = workspaceWith({ '.gitignore': '*\n', 'project/a': '0' });
    place.sh(`${GIT} init -q`);
    const chat = conversationIn(place, 'a', { root: join(place.root, 'project') });
    await chat.run('echo 1 > project/a');
    expect(brief(await chat.plan())).toEqual(['restore a']);
  });

  test('nothing hidden or outside is copied, and an undo writes through no link', async () => {
    const place = workspaceWith({ 'keys [1]/id': 'HIDDEN-KEY', 'dir/a': 'inside', '../outside/a': 'OUTSIDE-KEY' });
    const chat = conversationIn(place, 'a', { hidden: [join(place.root, 'keys [1]')] });
    await chat.run('echo 1 > dir/a; ln -s ../outside/a link');
    place.sh('rm -r dir; ln -s ../outside dir');
    await chat.run('true');
    expect(brief(await chat.undo())).toEqual(['delete link', 'changed dir/a']);
    chat.next();
    await chat.run('rm dir; mkdir dir; echo 2 > dir/b');
    chat.next();
    await chat.run('rm dir/b');
    place.sh('rmdir dir; ln -s ../outside dir');
    expect(brief(await chat.undo())).toEqual(['failed dir/b']);
    expect(readdirSync(join(place.top, 'outside'))).toEqual(['a']);
    expect(['inside', 'HIDDEN-KEY', 'OUTSIDE-KEY'].map((text) => holds(place.snapshots, text))).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('conversations that hide their files from each other neither see nor disturb the changes of the other', async () => {
    const place = workspaceWith({ 'a/file': '0', 'b/file': '0' });
    const [a, b] = ['a', 'b'].map((name) =>
      conversationIn(place, name, { hidden: [join(place.root, name === 'a' ? 'b' : 'a')] }),
    );
    const endA = await a.start({ keepsRunning: false });
    const endB = await b.start({ keepsRunning: false });
    place.sh('echo 1 > a/file; echo 1 > b/file; touch b/private-name');
    await a.run('true');
    await endB();
    await endA();
    expect(brief(await a.plan({ uncertain: true }))).toEqual(['restore a/file']);
    expect(brief(await b.plan())).toEqual(['restore b/file', 'delete b/private-name']);
  });

  test('a delete erases the copy of a file that the conversation wrote and the user has removed', async () => {
    const place = workspaceWith();
    const [chat, other] = [conversationIn(place), conversationIn(place, 'b')];
    await other.run('true');
    await chat.use('write_file', { path: 'report', content: 'PRIVATE' });
    place.sh('rm report');
    await deleteSnapshots(chat.owner);
    expect(holds(place.snapshots, 'PRIVATE')).toBe(false);
  });

  test("deleting a conversation erases its versions, and the last one's erases the snapshots", async () => {
    const place = workspaceWith({ a: 'FIRST-VERSION', b: '0' });
    const [chat, other] = [conversationIn(place), conversationIn(place, 'b')];
    await chat.run('echo second > a');
    await other.run('echo 1 > b');
    expect(holds(place.snapshots, 'FIRST-VERSION')).toBe(true);
    await deleteSnapshots(chat.owner);
    expect(holds(place.snapshots, 'FIRST-VERSION')).toBe(false);
    expect(brief(await other.undo())).toEqual(['restore b']);
    const stop = await other.start();
    await deleteSnapshots(other.owner);
    await stop();
    expect(Object.keys(treeOf(place.snapshots))).toEqual(['', '/conversations', '/workspaces']);
  });
});

describe('a long snapshot', () => {
  /** A workspace whose first snapshot has copied the small files, and is about to let others in. */
  async function inMidSnapshot() {
    const large = [1, 2, 3].map((at) => [`large-${at}`, Buffer.alloc(3 << 20, at)]);
    const place = workspaceWith({ ...Object.fromEntries(large), made: '0', mine: '0', theirs: '0' });
    const [chat, other] = [conversationIn(place), conversationIn(place, 'b')];
    const [paused, resumed] = [deferred(), deferred()];
    const { letOthersIn } = Snapshots.prototype;
    const spy = vi.spyOn(Snapshots.prototype, 'letOthersIn').mockImplementation(async function () {
      if (this.totals().fileBytes < 3 << 20) return letOthersIn.call(this);
      paused.resolve();
      await resumed.promise;
      // The others that the test has started get their turns before the snapshot can end.
      do await letOthersIn.call(this);
      while (waiting.size > 0);
    });
    onTestFinished(() => spy.mockRestore());
    const waiting = new Set();
    const running = chat.run('echo 1 > made');
    await paused.promise;
    const meanwhile = async (work: Promise<unknown>) => {
      waiting.add(work);
      resumed.resolve();
      await work.finally(() => waiting.delete(work));
    };
    return { place, chat, other, running, meanwhile };
  }

  test("it does not hold up another conversation's edit, and a save during it is not the command's", async () => {
    const { place, chat, other, running, meanwhile } = await inMidSnapshot();
    place.write('mine', 'user');
    await later(async () => {
      await meanwhile(other.use('edit_file', { path: 'theirs', old_text: '0', new_text: '1' }));
      await running;
    });
    expect(brief(await chat.plan())).toEqual(['restore made']);
    expect(brief(await other.plan())).toEqual(['restore theirs']);
  });

  test('it leaves nothing behind if its conversation is deleted', async () => {
    const { place, chat, running, meanwhile } = await inMidSnapshot();
    await meanwhile(deleteSnapshots(chat.owner));
    await running;
    expect(Object.keys(treeOf(place.snapshots))).toEqual(['', '/conversations', '/workspaces']);
  });

  test('two processes that take it at once both keep their changes', async () => {
    const large = [1, 2, 3, 4].map((at) => [`large-${at}`, Buffer.alloc(3 << 20, at)]);
    const place = workspaceWith(Object.fromEntries(large));
    place.sh(`${GIT} init -q`);
    const chats = ['a', 'b'].map((name) => conversationIn(place, name));
    const program = ({ owner }) => `import { writeFileSync } from 'node:fs';
      import { Tracker } from ${JSON.stringify(new URL('../../dist/tools/standard/undo/tracker.js', import.meta.url))};
      const tracker = new Tracker(${JSON.stringify(owner)}, process.cwd(), {});
      await tracker.command(false, new AbortController().signal, async () => {});
      for (const at of [1, 2, 3]) {
        const name = '${owner.incarnation}' + at;
        await tracker.write([name], async () => writeFileSync(name, name));
      }`;
    const run = (chat) =>
      promisify(execFile)(process.execPath, ['--input-type=module', '-e', program(chat)], { cwd: place.root });
    await Promise.all(chats.map(run));
    for (const chat of chats) {
      const plan = await chat.plan();
      expect(brief(plan)).toEqual([1, 2, 3].map((at) => `delete ${chat.owner.incarnation}${at}`));
      expect(plan.notes).toEqual([]);
    }
  });
});

describe('limits and failures', () => {
  test('a huge file is named as one that cannot be taken back', async () => {
    const place = workspaceWith({ huge: '', small: '0' });
    truncateSync(join(place.root, 'huge'), 2 ** 32);
    const chat = conversationIn(place);
    await chat.run('echo 1 >> huge; echo 1 > small');
    expect(await chat.plan()).toMatchObject({
      files: [{ path: 'small' }],
      left: [{ path: 'huge', why: expect.stringContaining('over 20 MiB') }],
    });
  });

  test('copies stay within their room, and the oldest versions give way', async () => {
    withBounds({ bytes: 1000 });
    const place = workspaceWith({ a: 'a'.repeat(400), b: 'b'.repeat(900) });
    const chat = conversationIn(place);
    for (let round = 0; round < 6; round += 1) {
      chat.next();
      await chat.run(`printf %400s ${round} > a; printf %900s ${round} > b`);
    }
    const totals = await withSnapshots(foldersOfOwner(chat.owner)[0], (snapshots) => snapshots.totals());
    expect(totals.allBytes).toBeLessThanOrEqual(2000);
    expect(await chat.undo()).toMatchObject({
      files: [{ path: 'a' }],
      left: [{ why: expect.stringContaining('no room') }],
    });
    for (let round = 0; round < 4; round += 1) await chat.undo();
    expect((await chat.plan()).left[0]).toMatchObject({ path: 'a', why: expect.stringContaining('dropped') });
  });

  test('a later snapshot copies what an earlier one had no time for', async () => {
    const place = workspaceWith({ a: '0', b: '0' });
    const chat = conversationIn(place);
    const { copyMs } = PLAIN_FOLDER;
    withBounds({ copyMs: -1 });
    await chat.run('echo 1 > a');
    Object.assign(PLAIN_FOLDER, { copyMs });
    await chat.run('echo 1 > b');
    expect(brief(await chat.plan())).toEqual(['restore b', 'not_kept a']);
  });

  test('in a folder with too many files, commands run without snapshots, and the file tools keep their undo', async () => {
    withBounds({ files: 2 });
    const place = workspaceWith({ a: '0', b: '0', c: '0' });
    const chat = conversationIn(place);
    await chat.run('echo 1 > a');
    await chat.use('edit_file', { path: 'b', old_text: '0', new_text: '1' });
    expect(await chat.undo()).toMatchObject({
      files: [{ path: 'b' }],
      notes: [expect.stringContaining('over 2 files')],
    });
  });

  test('without git, or with one that fails, the tools work and the undo says why it cannot', async () => {
    const place = workspaceWith({ a: '0' });
    programs.path = join(place.top, 'bin');
    onTestFinished(() => {
      programs.path = undefined;
    });
    const chat = conversationIn(place);
    await chat.run('echo 1 > a');
    expect((await chat.plan()).notes).toEqual([expect.stringContaining('Undo needs git')]);
    place.sh(`mkdir ../bin; printf '#!/bin/sh\\necho "fatal: broken" >&2; exit 128' > ../bin/git; chmod +x ../bin/git`);
    await chat.use('edit_file', { path: 'a', old_text: '1', new_text: '2' });
    expect((await chat.plan()).notes).toContainEqual(expect.stringContaining('Git failed: fatal: broken'));
    programs.path = undefined;
    await chat.use('edit_file', { path: 'a', old_text: '2', new_text: '3' });
    expect(brief(await chat.undo())).toEqual(['restore a']);
  });

  test('the tools work where no snapshot can be written', async () => {
    const place = workspaceWith({ a: '0', '../snapshots': 'a file' });
    const chat = conversationIn(place, 'unwritable');
    await chat.run('echo 1 > a');
    await chat.use('edit_file', { path: 'a', old_text: '1', new_text: '2' });
    expect((await chat.plan()).notes).toEqual([expect.stringContaining('ENOTDIR')]);
  });

  test('what a command did before its host crashed can be undone on request', async () => {
    const place = workspaceWith({ a: '0' });
    const chat = conversationIn(place);
    await chat.start({ keepsRunning: false });
    place.write('a', '1');
    ownRuns.clear();
    expect(brief(await chat.plan())).toEqual(['uncertain a']);
    place.write('later', '');
    expect(brief(await chat.undo({ uncertain: true }))).toEqual(['restore a']);
  });

  test('an undo whose process is killed halfway is offered again, and can then be redone', async () => {
    const place = workspaceWith({ a: '0', b: '0' });
    const chat = conversationIn(place);
    await chat.run('echo 1 > a; echo 1 > b; echo 1 > c');
    const program = `import fs from 'node:fs';
      import { undo } from ${JSON.stringify(new URL('../../dist/tools/standard/undo/undo.js', import.meta.url))};
      const { renameSync } = fs;
      fs.renameSync = (from, to) => (String(to).endsWith('/b') ? process.kill(process.pid, 'SIGKILL') : renameSync(from, to));
      await undo(${JSON.stringify(chat.owner)}, async () => ({ after: 0, message: '' }), {}, async () => {});`;
    expect(spawnSync(process.execPath, ['--input-type=module', '-e', program]).signal).toBe('SIGKILL');
    expect(['a', 'b'].map(place.read)).toEqual(['0', '1\n']);
    expect(brief(await chat.undo())).toEqual(['restore a', 'restore b', 'delete c']);
    expect(readdirSync(place.root).map(place.read)).toEqual(['0', '0']);
    await chat.undo({ redo: true });
    expect(['a', 'b', 'c'].map(place.read)).toEqual(['1\n', '1\n', '1\n']);
  });
});
