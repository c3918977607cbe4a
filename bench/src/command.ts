import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

const { bin } = createRequire(import.meta.url)('../../package.json') as { bin: { meanwhile: string } };

/** The file that `meanwhile` runs. */
export const MAIN = fileURLToPath(new URL(`../../${bin.meanwhile}`, import.meta.url));
