// The examples and the manual of release 0.1.0, whose programs must keep working. A shallow clone has no history, so they are kept
// in a fixture, which this command made: git archive --format=tar.gz -9 a385426 README.md 'docs/*.md' examples
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { ROOT } from './command.js';

mkdirSync(join(ROOT, '.scratch'), { recursive: true });

/** The folder with those files. It is inside the checkout, so `meanwhile-codex` there means today's build. */
export const RELEASE = mkdtempSync(join(ROOT, '.scratch/release-'));
execFileSync('tar', ['-xzf', join(ROOT, 'test/fixtures/release-0.1.0.tar.gz'), '-C', RELEASE]);
afterAll(() => rmSync(RELEASE, { recursive: true }));

// The one step of CHANGELOG.md that an example needs.
const reactApp = join(RELEASE, 'examples/react-chat/app.jsx');
writeFileSync(reactApp, readFileSync(reactApp, 'utf8').replace('chat.stop()', 'transport.stop(id)'));

/**
 * The versions of an example that a test must run, each as a label and a path: today's, and the released one if it differs.
 * `imports` names the other files that the example is made of.
 */
export function versionsOf(name: string, ...imports: string[]): [string, string][] {
  const [today, released] = [ROOT, RELEASE].map((root) => (file: string) => join(root, 'examples', file));
  const isSame = (file) => existsSync(today(file)) && readFileSync(today(file)).equals(readFileSync(released(file)));
  const versions: [string, string][] = [
    ['today', today(name)],
    ['0.1.0', released(name)],
  ];
  return [name, ...imports].every(isSame) ? versions.slice(0, 1) : versions;
}
