// Does what a user does, outside the checkout: copies examples/next-app, installs the last commit into it from its git URL with
// every install script, and builds it for production. `vitest run --mode installed` then tests the result. This step has no
// timeouts and does not read dist, so it can run at idle priority beside the other tests.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { APP_LINK } from './app.js';

const root = new URL('../..', import.meta.url);
const inRoot = (path) => fileURLToPath(new URL(path, root));

/**
 * SQLite's install script downloads a compiled binding, and compiles for minutes where it cannot. This packs the checkout's
 * binding under the name of that download. For any other version of the package, the script goes its usual way.
 */
function offerCompiledSqlite(folder) {
  const sqlite = inRoot('node_modules/better-sqlite3');
  const { version } = JSON.parse(readFileSync(join(sqlite, 'package.json'), 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  execFileSync('tar', ['-czf', join(folder, name), '-C', sqlite, 'build/Release/better_sqlite3.node']);
  return { npm_config_better_sqlite3_local_prebuilds: folder };
}

if (existsSync(APP_LINK)) rmSync(dirname(realpathSync(APP_LINK)), { recursive: true });
rmSync(APP_LINK, { force: true });

const folder = mkdtempSync(join(tmpdir(), 'meanwhile-installed-'));
const app = join(folder, 'app');
try {
  const env = { ...process.env, ...offerCompiledSqlite(folder) };
  const npm = (...args) => execFileSync('npm', args, { cwd: app, env, stdio: 'inherit' });
  const filter = (path) => !['node_modules', '.next', '.env.local'].includes(basename(path));
  cpSync(inRoot('examples/next-app'), app, { recursive: true, filter });
  const commit = execFileSync('git', ['rev-parse', 'HEAD'], { cwd: root, encoding: 'utf8' }).trim();
  npm('install', '--prefer-offline', '--no-audit', '--no-fund', '--no-update-notifier', `git+${root}#${commit}`);
  npm('run', '--no-update-notifier', 'build');
} catch (error) {
  rmSync(folder, { recursive: true });
  throw error;
}
mkdirSync(dirname(APP_LINK), { recursive: true });
symlinkSync(app, APP_LINK);
console.log(`Installed and built ${app} in ${Math.round(process.uptime())} s.`);
