import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['{src,test,web}/**/*.test.{ts,tsx}'],
    // Meanwhile signs in with these, so a developer's own key must reach no test and no process that a test starts.
    env: { OPENAI_API_KEY: '', CODEX_API_KEY: '' },
    // Tests wait on events, so these only bound a test that is already failing.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000 } },
    maxWorkers: 3,
  },
});
