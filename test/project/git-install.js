// `npm run test:install`: installs the last commit from its git URL, with every install script, as a user would.
// It is outside the suite because, where no prebuilt SQLite can be fetched, it compiles for minutes.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const PROGRAM = `
  import { open } from 'meanwhile-codex';
  import { scriptedModel } from 'meanwhile-codex/testing';
  const model = await scriptedModel(['Hello.']);
  const runtime = await open({ data: model.data, codex: model.codex });
  console.log(await (await runtime.conversation('chat')).ask('Hi.'));
  await runtime.close();
  await model.close();`;

const root = new URL('../..', import.meta.url);
const commit = execFileSync('git', ['rev-parse', 'HEAD'], { cwd: root, encoding: 'utf8' }).trim();
const cwd = mkdtempSync(join(tmpdir(), 'meanwhile-install-'));
try {
  writeFileSync(join(cwd, 'package.json'), '{}');
  const began = Date.now();
  execFileSync('npm', ['install', '--no-audit', '--no-fund', `git+${root}#${commit}`], { cwd, stdio: 'inherit' });
  const seconds = Math.round((Date.now() - began) / 1000);
  assert.equal(
    execFileSync(process.execPath, ['--input-type=module', '--eval', PROGRAM], { cwd, encoding: 'utf8' }),
    'Hello.\n',
  );
  console.log(`It installed in ${seconds} s, and ran a conversation.`);
} finally {
  rmSync(cwd, { recursive: true, force: true });
}
