// The client that the MCP conformance suite drives. It does what a user would: connects, signs in when an error says to, and
// calls every tool.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Agent, setGlobalDispatcher } from 'undici';
import { mcpSignIn, mcpTools } from '../../dist/tools/mcp/mcp-tools.js';

const MAX_SIGN_INS = 3;

// Some scenarios name other hosts, which a correct client leaves alone.
const loopbackOnly = (dispatch) => (request, handler) => {
  if (/^(localhost|127\.0\.0\.1)$/.test(new URL(request.origin).hostname)) return dispatch(request, handler);
  console.error(`The client tried to reach ${request.origin}.`);
  process.exit(1);
};
setGlobalDispatcher(new Agent().compose(loopbackOnly));

const onQuestion = ({ schema }) => ({
  action: 'accept',
  content: schema.properties.confirmed ? { confirmed: true } : {},
});

/** Plays one scenario against the server at `url`. `given` is the scenario's data. */
export async function play({ scenario, url, given }) {
  // The address of a client's metadata document is its ID. The suite's server knows this one, and nobody fetches it.
  const clientId =
    scenario === 'auth/basic-cimd' ? 'https://conformance-test.local/client-metadata.json' : given.client_id;
  const servers = { s: { url, oauth: { clientId, clientSecret: given.client_secret } } };
  const credentials = mkdtempSync(join(tmpdir(), 'mcp-conformance-'));
  let signIns = 0;
  const signingIn = async (work) => {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!error.message.includes('mcp-login') || ++signIns > MAX_SIGN_INS) throw error;
        await mcpSignIn(servers, 's', { credentials, open: fetch });
      }
    }
  };
  try {
    const source = await signingIn(() => mcpTools(servers, { credentials, onQuestion, workspace: credentials }));
    await callTools(source, { scenario, given }, signingIn).finally(() => source.close());
  } finally {
    rmSync(credentials, { recursive: true });
  }
}

async function callTools(source, { scenario, given }, signingIn) {
  const toolOf = (name) => source.tools().find((tool) => tool.name === `s__${name}`);
  const inputs = {
    add_numbers: { a: 2, b: 3 },
    read_resource: { uri: 'file:///test.txt' },
    json_schema_echo: { schema: toolOf('json_schema_2020_12_tool')?.input['~standard'].jsonSchema.input() },
  };
  const everyTool = source.tools().map(({ name }) => ({ name: name.slice('s__'.length) }));
  const call = { conversationId: 'c', context: {}, signal: new AbortController().signal, progress() {}, attach() {} };
  const run = ({ name, arguments: input = inputs[name] ?? {} }) => signingIn(() => toolOf(name).run(input, call));
  const calls = scenario === 'json-schema-ref-no-deref' ? [] : (given.toolCalls ?? everyTool);
  // This scenario checks that one call's state does not get into another.
  if (scenario === 'sep-2322-client-request-state') await Promise.all(calls.map(run));
  else for (const each of calls) await run(each);
}
