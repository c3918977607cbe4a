import envPaths from 'env-paths';

/** The folder that holds the store: the one given, else `MEANWHILE_DATA`, else the platform's usual place. */
export function dataFolder(given?: string): string {
  return given || process.env.MEANWHILE_DATA || envPaths('meanwhile', { suffix: '' }).data;
}
