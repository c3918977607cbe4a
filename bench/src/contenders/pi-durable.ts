import { join } from 'node:path';
import { BACKGROUND_CONTEXT as context } from '@earendil-works/chord/context';
import { createModels, createProvider } from '@earendil-works/pi-ai';
import { openAIResponsesApi } from '@earendil-works/pi-ai/api/openai-responses.lazy';
import { CodemodeSandbox } from '@earendil-works/pi-codemode';
import { AssistantEntry, createRegistry, defineExtension, defineTool, Harness } from '@earendil-works/pi-durable';
import { createCodemodeExtension } from '@earendil-works/pi-durable/codemode';
import { SqliteStorage } from '@earendil-works/pi-durable/storage/sqlite';
import { openNodeSqliteDatabase } from '@earendil-works/pi-durable/storage/sqlite/node';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TOOLS } from '../model/plans.js';
import {
  type Contender,
  DESCRIPTION,
  type Erp,
  INSTRUCTIONS,
  LASTING_ID,
  MODEL,
  type Place,
  runStep,
  STEP_SCHEMA,
  StepInput,
} from './contender.js';

const PROVIDER = 'scripted';

/**
 * It calls the model directly, and runs durable scripts on SQLite. Its telemetry does nothing unless a host supplies
 * an adapter, it has no update check, and the only provider that it is given is the scripted one.
 */
export async function start({ url, data, erp }: Place): Promise<Contender> {
  const database = await openNodeSqliteDatabase(join(data, 'pi.db'));
  // Its default, NORMAL, may lose the last commits in a power cut. This is what Meanwhile sets.
  await database.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON');
  const sandbox = new CodemodeSandbox();
  const client = new Client({ name: 'pi-durable', version: '1' });
  const registry = createRegistry();
  // Scripts need no `models.*`, and the requests are shorter without it.
  registry.install(createCodemodeExtension({ sandbox, models: false }));
  registry.install(erp ? await erpTools(client, erp) : stepTools());
  const options = { models: modelsAt(url), registry, identity: { attribution: null } };
  const harness = await Harness.open(await SqliteStorage.open(database), options, context);
  const agent = { model: { provider: PROVIDER, modelId: MODEL }, instructions: INSTRUCTIONS };

  return {
    async chat(id) {
      const conversation = await (id === LASTING_ID
        ? harness.root(context, { agent })
        : harness.createConversation({ ownership: { kind: 'ownerless' }, agent }, context));
      return {
        async ask(content) {
          // After a restart, the same request ID finds the submission that was under way.
          const submission = await conversation.submit({ type: 'input', content, requestId: content }, context);
          const settled = await submission.wait(context);
          if (settled.status !== 'done' || settled.type !== 'input') return JSON.stringify(settled);
          const answer = await conversation.commit((tx) => tx.entry(AssistantEntry, settled.answer), context);
          const parts = answer?.model?.flatMap((message) => (message.role === 'assistant' ? message.content : []));
          return parts?.map((part) => (part.type === 'text' ? part.text : '')).join('') ?? '';
        },
      };
    },
    async close() {
      await harness.close(context);
      await Promise.all([sandbox.close(), client.close()]);
    },
  };
}

function modelsAt(baseUrl: string) {
  const model = {
    id: MODEL,
    name: MODEL,
    api: 'openai-responses' as const,
    provider: PROVIDER,
    baseUrl,
    reasoning: false,
    input: ['text' as const],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 272_000,
    maxTokens: 32_000,
    // As for OpenAI's own models, a script is then free-form text with no escapes.
    compat: { supportsOpenAIGrammarTools: true },
  };
  const auth = { apiKey: { name: PROVIDER, resolve: async () => ({ auth: { apiKey: PROVIDER } }) } };
  const models = createModels();
  models.setProvider(createProvider({ id: PROVIDER, baseUrl, auth, models: [model], api: openAIResponsesApi() }));
  return models;
}

/** Only scripts may call them, so each is described once. */
function stepTools() {
  const tools = TOOLS.map((name) =>
    defineTool({
      name,
      description: DESCRIPTION,
      parameters: STEP_SCHEMA,
      callers: ['tools'],
      execute: async (input) => ({ output: [{ type: 'text', text: await runStep(StepInput.parse(input)) }] }),
    }),
  );
  return defineExtension({ name: 'steps', tools });
}

/** It has no MCP client, so this is the bridge that its documentation describes: a namespace of deferred tools. */
async function erpTools(client: Client, { url, rerun }: Erp) {
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  const tools = (await client.listTools()).tools.map(({ name, description = '', inputSchema, outputSchema }) =>
    defineTool({
      name: `erp__${name}`,
      description,
      parameters: inputSchema,
      structuredOutputSchema: outputSchema,
      deferred: true,
      replay: rerun ? 'safe' : undefined,
      async execute(input) {
        const result = await client.callTool({ name, arguments: input as Record<string, unknown> });
        if (result.isError) throw new Error(JSON.stringify(result.content));
        return { structuredOutput: result.structuredContent as never };
      },
    }),
  );
  return defineExtension({ name: 'erp', namespace: { name: 'erp', description: 'The ERP.' }, tools });
}
