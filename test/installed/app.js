import { existsSync, realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** A link to the app that prepare.js has made. It exists only once that step has succeeded. */
export const APP_LINK = fileURLToPath(new URL('../../.scratch/installed-app', import.meta.url));

export function installedApp() {
  if (!existsSync(APP_LINK)) throw new Error('Nothing is installed yet. Run: node test/installed/prepare.js');
  return realpathSync(APP_LINK);
}
