import * as acp from '@agentclientprotocol/sdk';
import type { McpAnswer, McpQuestion } from '../tools/index.js';

export type AskUser = (sessionId: string, question: McpQuestion) => Promise<McpAnswer>;

/** Shows an MCP server's question as the editor's own form. A request to open a page is a form with no fields. */
export function askInForm({ client }: acp.AgentConnection): AskUser {
  return async (sessionId, { server, message, schema = { type: 'object', properties: {} }, url, signal }) => {
    const request: acp.CreateElicitationRequest = {
      sessionId,
      mode: 'form',
      message: `The MCP server ${JSON.stringify(server)} asks: ${message}${url === undefined ? '' : `\n${url}`}`,
      requestedSchema: schema as acp.ElicitationSchema,
    };
    // The answer is checked against the question before the server gets it.
    return (await client.request(acp.methods.client.elicitation.create, request, {
      cancellationSignal: signal,
    })) as McpAnswer;
  };
}
