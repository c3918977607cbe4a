import { MeanwhileError } from '../../../base/errors.js';
import type { Peers } from '../peers.js';

const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full', 'no-verify'];

/**
 * The URLs to try in turn, so that `sslmode` means what it does to psql. The driver takes most modes for `verify-full`,
 * and never tries a second way.
 */
export function urlsToTry(pg: Peers['pg'], url: string): string[] {
  const [base = ''] = url.split('#');
  const query = new URLSearchParams(/\?.*/s.exec(base)?.[0]);
  // With `ssl=true`, or a certificate and no mode, the driver checks the server in full.
  if (!query.has('sslmode') && query.has('ssl')) return [url];
  const setting = (name: string) => query.getAll(name).at(-1) || process.env[`PG${name.toUpperCase()}`] || '';
  const hasTlsParameters = [...query.keys()].some((name) => name.startsWith('ssl'));
  const system = setting('sslrootcert') === 'system';
  const mode = setting('sslmode') || (hasTlsParameters || system ? 'verify-full' : 'prefer');
  if (!MODES.includes(mode)) {
    throw new MeanwhileError('invalid_argument', `The sslmode "${mode}" is not one of ${MODES.join(', ')}.`);
  }

  const plain = withParameters(base, {
    sslmode: 'disable',
    sslrootcert: '',
    sslcert: '',
    sslkey: '',
    sslnegotiation: 'postgres',
  });
  const isSocket = new pg.Client(plain).host.startsWith('/');
  if (mode === 'disable' || isSocket) return [plain];

  const sslrootcert = system ? '' : setting('sslrootcert');
  const encrypted = withParameters(base, {
    sslrootcert,
    sslcert: setting('sslcert'),
    sslkey: setting('sslkey'),
    ...checkFor(system ? 'verify-full' : mode, sslrootcert),
  });
  if (mode === 'allow') return [plain, encrypted];
  return mode === 'prefer' ? [encrypted, plain] : [encrypted];
}

/** Whether the server may have refused a connection only because it was encrypted, or because it was not. */
export function refusesEncryptionChoice(error: unknown): boolean {
  return (
    error instanceof Error && /does not support SSL|pg_hba\.conf|SSL required|client certificate/.test(error.message)
  );
}

/** The driver's parameters for how far the server's certificate is checked. A driver too old for one checks in full. */
function checkFor(mode: string, sslrootcert: string): Record<string, string> {
  // Anybody can get a certificate from a public CA, so with no CA of the user's only the name proves anything.
  if (mode === 'verify-full' || (mode === 'verify-ca' && !sslrootcert)) return { sslmode: 'verify-full' };
  if (sslrootcert && mode !== 'no-verify') return { sslmode: 'verify-ca', uselibpqcompat: 'true' };
  return { sslmode: 'no-verify', uselibpqcompat: 'false' };
}

/** Of a parameter that is given twice, the driver takes the last. It misreads `%2F` in a URL that has a space. */
function withParameters(url: string, added: Record<string, string>): string {
  return `${url}${url.includes('?') ? '&' : '?'}${String(new URLSearchParams(added)).replaceAll('%2F', '/')}`;
}
