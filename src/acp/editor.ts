import { setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';

/** An editor that cancels also dismisses its open requests, and those answers can come just before the cancel. */
const DISMISSAL_MS = 250;

/** The editor, as one session sees it. */
export interface Editor {
  /** Aborted once the connection has closed. */
  readonly gone: AbortSignal;
  update(update: acp.SessionUpdate): void;
  ask(
    toolCall: acp.ToolCall,
    options: acp.PermissionOption[],
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionOutcome>;
  /** Absent if the editor has no forms. */
  showForm?(
    form: { message: string; requestedSchema: acp.ElicitationSchema },
    withdrawn: AbortSignal,
  ): Promise<acp.CreateElicitationResponse>;
  /** Asks whether to open a page. Absent if the editor cannot do that. */
  showLink?(
    link: { message: string; url: string; elicitationId: string },
    withdrawn: AbortSignal,
  ): Promise<acp.CreateElicitationResponse>;
}

export function editorOf(
  { client, signal }: acp.AgentConnection,
  sessionId: string,
  capabilities: acp.ClientCapabilities | undefined,
): Editor {
  const { session, elicitation } = acp.methods.client;
  const awaitCancel = (withdrawn: AbortSignal) => sleep(DISMISSAL_MS, undefined, { signal: withdrawn });
  const elicit = async (request: acp.CreateElicitationRequest, cancellationSignal: AbortSignal) => {
    const response = await client.request(elicitation.create, request, { cancellationSignal });
    if (response.action === 'cancel') await awaitCancel(cancellationSignal);
    return response;
  };
  return {
    gone: signal,
    // The connection keeps messages in order, and a write fails only when the editor is gone.
    update: (update) => void client.notify(session.update, { sessionId, update }).catch(() => undefined),
    async ask(toolCall, options, cancellationSignal) {
      const request: acp.RequestPermissionRequest = { sessionId, toolCall, options };
      const { outcome } = await client.request(session.requestPermission, request, { cancellationSignal });
      if (outcome.outcome === 'cancelled') await awaitCancel(cancellationSignal);
      return outcome;
    },
    ...(capabilities?.elicitation?.form && {
      showForm: (form, withdrawn) => elicit({ ...form, sessionId, mode: 'form' }, withdrawn),
    }),
    ...(capabilities?.elicitation?.url && {
      showLink: (link, withdrawn) => elicit({ ...link, sessionId, mode: 'url' }, withdrawn),
    }),
  };
}
