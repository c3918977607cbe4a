import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { configDefaults, defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Files that take long for their size. */
const LONG = /\/test\/(?:simulation\/|cluster\/|project\/package|web\/connections)/;

/** With no timings from an earlier run, Vitest starts the smallest files last, and a slow one then runs on alone. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => (LONG.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

/**
 * Codex reads every CA certificate for each request, and Node reads the extra ones at each start, which is a third of what a
 * usual test costs. Only npm needs them, so they are passed on for it under another name.
 */
function oneCertificate() {
  const folder = join(import.meta.dirname, '.scratch');
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'one-certificate.pem'), `${rootCertificates[0]}\n`);
  return {
    SSL_CERT_FILE: join(folder, 'one-certificate.pem'),
    SSL_CERT_DIR: '',
    NODE_EXTRA_CA_CERTS: '',
    REGISTRY_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS ?? '',
  };
}

/** The suites that run only in a `--mode` of their own. */
const MODES: Record<string, string> = {
  slow: '{src,test,web}/**/*.slow.test.ts',
  installed: 'test/installed/*.test.ts',
};

/** What `--mode versions` runs again on each other version of Node: both stores, and the main job from end to end. */
const ON_EVERY_NODE = [
  'src/store/**/*.test.ts',
  'test/runtime/{library,scripts}.test.ts',
  'test/durability/resuming.test.ts',
  'test/clients/interface.test.ts',
  'test/project/manual-operations.test.ts',
  'test/tools/{mcp-proxy,pdf}.test.ts',
];

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode in MODES
      ? { include: [MODES[mode]] }
      : {
          include: mode === 'versions' ? ON_EVERY_NODE : ['{src,engine,test,web}/**/*.test.{ts,tsx}'],
          exclude: [...configDefaults.exclude, ...Object.values(MODES)],
        }),
    // Meanwhile signs in with these, so a developer's own key must reach no test and no process that a test starts.
    env: { OPENAI_API_KEY: '', CODEX_API_KEY: '', ...oneCertificate() },
    // Tests wait on events, so these only bound a test that is already failing.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000 } },
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
  },
}));
