import { chmod, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { dataFolder } from '../../store/data-folder.js';

const OWNER_ONLY = 0o600;

/** Where `serve` keeps the token that it made. */
export function tokenFile(data?: string): string {
  return join(dataFolder(data), 'token');
}

/** The token in `file`, or nothing if the file is missing, damaged or another user's. */
export async function keptToken(file: string): Promise<string | undefined> {
  try {
    // A copy or a restored backup may have made it readable by others.
    await chmod(file, OWNER_ONLY);
    return /^([\w-]{43})\s*$/.exec(await readFile(file, 'utf8'))?.[1];
  } catch {
    return undefined;
  }
}

export async function keepToken(file: string, token: string): Promise<void> {
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  // Only a new file takes the mode.
  await rm(file, { force: true });
  await writeFile(file, `${token}\n`, { flag: 'wx', mode: OWNER_ONLY });
}
