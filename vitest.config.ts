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

const SLOW_SUITES = '{src,test,web}/**/*.slow.test.ts';

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === 'slow'
      ? { include: [SLOW_SUITES] }
      : { include: ['{src,test,web}/**/*.test.{ts,tsx}'], exclude: [...configDefaults.exclude, SLOW_SUITES] }),
    // Meanwhile signs in with these, so a developer's own key must reach no test and no process that a test starts.
    env: { OPENAI_API_KEY: '', CODEX_API_KEY: '' },
    // Tests wait on events, so these only bound a test that is already failing.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000 } },
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
  },
}));
