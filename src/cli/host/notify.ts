import { createHash } from 'node:crypto';
import { messageOf } from '../../base/errors.js';
import { type Logger, type Runtime, webhook } from '../../index.js';
import { usageError } from '../output/report.js';

const SECRET = 'MEANWHILE_NOTIFY_SECRET';

/** Checks the addresses of `--notify` and their secret. The function that it returns begins to post a runtime's activity. */
export function notifier(urls: readonly string[] = []): (runtime: Runtime, logger: Logger) => void {
  const secret = process.env[SECRET];
  // The processes that tools start must not be able to sign.
  delete process.env[SECRET];
  const targets = [...new Set(urls)].map((url) => {
    if (!secret) {
      const example = `export ${SECRET}="whsec_$(openssl rand -base64 32)"`;
      throw usageError(
        `--notify needs a secret to sign with, which the receiver must have too. Make one with: ${example}`,
      );
    }
    try {
      return { handler: webhook({ url, secret }), address: new URL(url) };
    } catch (error) {
      throw usageError(`Check --notify and ${SECRET}. ${messageOf(error)}`);
    }
  });
  return (runtime, logger) => {
    for (const { handler, address } of targets) {
      // Each address has its own place, which all nodes share. The name is stored and logged, and an address can hold a secret.
      const name = `notify ${createHash('sha256').update(address.href).digest('hex').slice(0, 16)}`;
      const onError = (error: unknown) =>
        logger.warn({ subscription: name, problem: messageOf(error) }, 'notify failed');
      runtime.subscribe(name, handler, { onError });
    }
  };
}
