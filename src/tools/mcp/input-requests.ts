// From 2026-07-28 on, a server sends no requests. It puts what it wants to know in a result, and gets the answers with the
// next request. The client could do this for a call, but not for a task, and would not say which call is asking.
import type { ElicitRequestParams } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { listIssues, type ToolContext } from '../tool.js';
import type { Questions } from './questions.js';
import type { Root } from './roots.js';

const Form = z.looseObject({ properties: z.record(z.string(), z.looseObject({})).default({}) });

const InputRequests = z.record(
  z.string(),
  z.discriminatedUnion('method', [
    z.object({ method: z.literal('roots/list') }),
    z.object({
      method: z.literal('elicitation/create'),
      params: z.union([
        z.object({ mode: z.literal('url'), message: z.string(), url: z.url() }),
        z.object({ message: z.string(), requestedSchema: Form }),
      ]),
    }),
  ]),
);

/** The answers under the keys of their requests. Throws if the server wants something that we do not offer. */
export async function answerInputRequests(
  requests: unknown,
  call: ToolContext,
  { questions, roots }: { readonly questions: Questions; readonly roots: readonly Root[] },
): Promise<Record<string, unknown>> {
  const { data, error } = InputRequests.safeParse(requests);
  if (error) throw new Error(`The server asked for something that Meanwhile cannot give: ${listIssues(error)}.`);
  const answers = new Map<string, unknown>();
  for (const [key, request] of Object.entries(data)) {
    const answer =
      request.method === 'roots/list'
        ? { roots }
        : await questions.during(call, () => questions.ask(request.params as ElicitRequestParams, call.signal));
    call.signal.throwIfAborted();
    answers.set(key, answer);
  }
  return Object.fromEntries(answers);
}
