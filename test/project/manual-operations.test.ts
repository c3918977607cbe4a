import { describe, expect } from 'vitest';
import { call } from '../../src/testing/index.js';
import { testPages } from '../support/manual.js';
import { noPostgres, usePostgres } from '../support/postgres.js';

testPages({
  'docs/guarantees.md': {
    model: ({ results }) => (results.length > 0 ? results[0].text : call('charge')),
    async drive({ done, again, model }) {
      expect((await done).stdout).toBe('');
      expect(await again().done).toMatchObject({ code: 0, stdout: expect.stringContaining('outcome is unknown') });
      expect(model.requests.at(-1).text.match(/User Message/g)).toHaveLength(1);
    },
  },
  'docs/data.md': {
    model: ['Looks good.'],
    prints: /^(?=.*\bcopy\b)(?=.*\bretry\b)Looks good\./s,
    async drive({ done, shell }) {
      await done;
      const ids = async (commands) => (await shell(commands).done).stdout.match(/^(?:pr-7|copy|retry)\b/gm).sort();
      expect(await ids('meanwhile list')).toEqual(['copy', 'retry']);
      const restored = 'mkdir old && cp monday.db old/meanwhile.db && meanwhile list --data old';
      expect(await ids(restored)).toEqual(['copy', 'pr-7', 'retry']);
    },
  },
});

describe.skipIf(noPostgres)('on PostgreSQL', () => {
  const server = usePostgres();
  const env = {
    get DATABASE_URL() {
      return `postgres://test@127.0.0.1:${server.port}/postgres`;
    },
  };
  testPages({
    'docs/deployment.md': {
      model: ['I am here.'],
      env,
      async drive({ printed, child, done }) {
        await printed(/I am here\./);
        child.kill('SIGTERM');
        expect((await done).code).toBe(0);
      },
    },
  });
});
