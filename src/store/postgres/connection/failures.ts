import { MeanwhileError, messageOf } from '../../../base/errors.js';
import { storeError } from '../../damage.js';

export const USE_SESSION_MODE =
  'A pooler in transaction mode cannot carry LISTEN or prepared statements. Use session mode, or connect directly.';

/** What to do about failures that come of a setting, by their code and message. */
const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/^(?:26000|42P05) /, USE_SESSION_MODE],
  [
    /^ERR_TLS_CERT_ALTNAME_INVALID /,
    'Connect by a name in the certificate. To check only its CA, put sslmode=verify-ca in the URL, with sslrootcert.',
  ],
  [
    /^(?:\w*SELF_SIGNED_CERT\w*|UNABLE_TO_\w+|CERT_\w+) /,
    "Put sslrootcert=FILE in the URL, with the CA of the server's current certificate. With no sslrootcert, sslmode=require encrypts and checks nothing.",
  ],
  [/^ENOENT .*, open /, 'Check the paths in sslrootcert, sslcert and sslkey.'],
  [/does not support SSL/, 'Turn on ssl in the server, or put sslmode=disable in the URL.'],
  [
    /^(?:28000|08P01) .*(?:no encryption|SSL off|SSL required)/,
    'If the server only takes TLS, put sslmode=verify-full or sslmode=require in the URL.',
  ],
];

/** The error that a user sees for one of the driver's. */
export function failure(where: string, cause: unknown): MeanwhileError {
  if (cause instanceof MeanwhileError) return cause;
  const message = messageOf(cause);
  const { code } = Object(cause) as { code?: string };
  const [, advice] = ADVICE.find(([pattern]) => pattern.test(`${code} ${message}`)) ?? [];
  if (!advice) return storeError(where, cause);
  return new MeanwhileError('store_failed', `The store at ${where} failed: ${message}. ${advice}`, { cause });
}
