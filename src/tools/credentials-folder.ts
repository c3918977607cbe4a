import { join } from 'node:path';
import envPaths from 'env-paths';

/** Where the sign-ins to MCP servers are kept, unless the caller names a folder. */
export function credentialsFolder(): string {
  return process.env.MEANWHILE_CREDENTIALS || join(envPaths('meanwhile', { suffix: '' }).config, 'credentials');
}
