// The rules of the workspace of `meanwhile serve`, for a chat that is attached to it.
import { hasCode } from '../../base/errors.js';
import type { Http } from '../../client/http.js';
import type { Rules } from './project-rules.js';

/** Undefined if the server keeps no rules for this agent. */
export async function servedRules(http: Http, agent: string): Promise<Rules | undefined> {
  const read = () => http.json<{ agent: string; rules: string[] }>({ method: 'GET', path: 'rules' }, 'rules');
  const served = await read().catch((error) => {
    if (!hasCode(error, 'not_found')) throw error;
  });
  if (served?.agent !== agent) return undefined;
  return {
    list: async () => (await read()).rules,
    add: (rule) => http.json({ method: 'POST', path: 'rules', body: { rule } }),
    async remove(rule) {
      const removal = { method: 'POST', path: 'rules/remove', body: { rule }, once: true } as const;
      return (await http.json<{ removed: boolean }>(removal, 'removed')).removed;
    },
  };
}
