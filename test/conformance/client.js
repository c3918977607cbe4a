// The client that the MCP conformance suite drives. It does what a user would: connects, signs in when an error says to, and
// calls every tool. The suite gives it the server's URL, and in variables the scenario and its data.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Agent, setGlobalDispatcher } from 'undici';
import { mcpSignIn, mcpTools } from '../../dist/tools/mcp/mcp-tools.js';

const MAX_SIGN_INS = 3;
const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');

// Some scenarios name other hosts, which a correct client leaves alone.
const loopbackOnly = (dispatch) => (request, handler) => {
  if (/^(localhost|127\.0\.0\.1)$/.test(new URL(request.origin).hostname)) return dispatch(request, handler);
  console.error(`The client tried to reach ${request.origin}.`);
  process.exit(1);
};
setGlobalDispatcher(new Agent().compose(loopbackOnly));

// The address of a client's metadata document is its ID. The suite's server knows this one, and nobody fetches it.
const clientId =
  scenario === 'auth/basic-cimd' ? 'https://conformance-test.local/client-metadata.json' : given.client_id;
const servers = { s: { url: process.argv.at(-1), oauth: { clientId, clientSecret: given.client_secret } } };
const credentials = mkdtempSync(join(tmpdir(), 'mcp-conformance-'));
process.on('exit', () => rmSync(credentials, { recursive: true }));

let signIns = 0;
async function signingIn(work) {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!error.message.includes('mcp-login') || ++signIns > MAX_SIGN_INS) throw error;
      await mcpSignIn(servers, 's', { credentials, open: fetch });
    }
  }
}

const onQuestion = ({ schema }) => ({
  action: 'accept',
  content: schema.properties.confirmed ? { confirmed: true } : {},
});
const source = await signingIn(() => mcpTools(servers, { credentials, onQuestion, workspace: credentials }));
const toolOf = (name) => source.tools().find((tool) => tool.name === `s__${name}`);
const inputs = {
  add_numbers: { a: 2, b: 3 },
  read_resource: { uri: 'file:///test.txt' },
  json_schema_echo: { schema: toolOf('json_schema_2020_12_tool')?.input['~standard'].jsonSchema.input() },
};
const everyTool = source.tools().map(({ name }) => ({ name: name.slice('s__'.length) }));
const call = { conversationId: 'c', context: {}, signal: new AbortController().signal, progress() {}, attach() {} };
try {
  const run = ({ name, arguments: input = inputs[name] ?? {} }) => signingIn(() => toolOf(name).run(input, call));
  const calls = scenario === 'json-schema-ref-no-deref' ? [] : (given.toolCalls ?? everyTool);
  // This scenario checks that one call's state does not get into another.
  if (scenario === 'sep-2322-client-request-state') await Promise.all(calls.map(run));
  else for (const each of calls) await run(each);
} finally {
  await source.close();
}
