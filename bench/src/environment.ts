import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';

/**
 * The environment of every measured process. Settings for Node or for certificates slow all contenders alike, which
 * would flatter each ratio, so they are left out.
 */
export const PLAIN_ENV: NodeJS.ProcessEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^NODE_|CERT|CA_BUNDLE/.test(name)),
);

/** Codex reads the CA certificates for each model request. With only one, it is at its quickest and we weigh most. */
export async function oneCertificateEnv(folder: string): Promise<NodeJS.ProcessEnv> {
  const [file, empty] = [join(folder, 'one.pem'), join(folder, 'no-certificates')];
  await writeFile(file, `${rootCertificates[0]}\n`);
  await mkdir(empty, { recursive: true });
  return { ...PLAIN_ENV, SSL_CERT_FILE: file, SSL_CERT_DIR: empty };
}
