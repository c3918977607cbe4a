// Codex sends the AGENTS.md of its home to the model, and no setting stops that. So if the user's home has one, Codex
// runs in another folder, which links to the login and the settings. A copy of a login would break at its first renewal.
import { existsSync } from 'node:fs';
import { link, mkdir, readdir, readFile, rm, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type CodexOptions, codexHome } from './binary.js';
import { unwritable, workFolder } from './catalogue.js';

/** In each folder, Codex reads the first of these that exists. */
export const RULE_FILES = ['AGENTS.override.md', 'AGENTS.md'];

const SHARED = ['auth.json', 'config.toml', 'managed_config.toml', '.env'];

export const KEYRING_HINT =
  'Your Codex home has an AGENTS.md, so a login in the system keyring is not used. ' +
  'If yours is there, set cli_auth_credentials_store = "file" in config.toml before you sign in.';

export function hasRules(options: CodexOptions): boolean {
  return RULE_FILES.some((name) => existsSync(join(codexHome(options), name)));
}

/** Makes the folder, and returns its path. */
export async function privateHome(options: CodexOptions): Promise<string> {
  const [home, work] = [codexHome(options), await workFolder(options)];
  const folder = join(work, 'home');
  const settings = await readFile(join(home, 'config.toml'), 'utf8').catch(() => '');
  // A relative path in the settings starts from the home.
  const named = (await readdir(home)).filter(
    (name) =>
      ![...RULE_FILES, basename(work)].includes(name) &&
      ['"', "'", '"./', "'./"].some((start) => settings.includes(start + name)),
  );
  await mkdir(folder, { recursive: true }).catch(unwritable);
  for (const name of new Set([...SHARED, ...named]))
    await share(join(home, name), join(folder, name)).catch(unwritable);
  return folder;
}

async function share(target: string, path: string): Promise<void> {
  try {
    await symlink(join('..', '..', basename(target)), path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (process.platform !== 'win32' || (code !== 'EPERM' && code !== 'EEXIST')) {
      if (code !== 'EEXIST') throw error;
      return;
    }
    // On Windows a symbolic link takes a special right. A hard link is made anew, as the file may have been replaced.
    await rm(path, { force: true });
    if (existsSync(target)) await link(target, path);
  }
}
