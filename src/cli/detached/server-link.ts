import { hasCode, MeanwhileError } from '../../base/errors.js';
import { connect } from '../../client/connect.js';
import type { RuntimeApi } from '../../interface/api.js';
import { lastConversation, refuseOtherOrigin } from '../host/conversation.js';
import { newConversationId } from '../host/names.js';
import { attachCommand, type ChatFlags, type Link, wasUsed } from './link.js';

/** Attaches to a conversation of `meanwhile serve`, or of any other server with its API. */
export async function attachToServer(url: string, flags: ChatFlags): Promise<Link> {
  const runtime = connect({ url, token: process.env.MEANWHILE_TOKEN?.trim() || undefined });
  try {
    // The address that `serve` prints can end in its token, which must not be printed again.
    return await linkTo(runtime, { ...flags, server: url.replace(/[?#].*/s, '') });
  } catch (cause) {
    await runtime.close();
    if (!hasCode(cause, 'unauthorized')) throw cause;
    throw new MeanwhileError(
      'unauthorized',
      "The server refused the chat. Set MEANWHILE_TOKEN to the server's token.",
      {
        cause,
      },
    );
  }
}

async function linkTo(runtime: RuntimeApi, flags: ChatFlags): Promise<Link> {
  const { agent, context, title, model, effort, server = '' } = flags;
  const id = flags.continue ? await lastConversation(runtime, { agent }) : (flags.conversation ?? newConversationId());
  const before = await runtime.describe(id).catch((error) => {
    if (!hasCode(error, 'not_found')) throw error;
  });
  if (before) refuseOtherOrigin(before, flags);
  const changes = { model, effort, budget: flags.budget === undefined ? undefined : { tokens: flags.budget } };
  const changed = Object.values(changes).some((value) => value !== undefined);
  const chat = await runtime.conversation(id, { agent, context, title, resume: !changed });
  if (changed) await chat.update(changes);
  return {
    runtime,
    chat,
    info: await runtime.describe(id),
    madeOfFlags: false,
    warnings: [],
    comeBack: attachCommand('chat', id, flags),
    // The client reconnects by itself, however long the server is away.
    lost: new Promise(() => {}),
    reattach: () => attachToServer(server, { conversation: id }),
    async detach() {
      const kept = await wasUsed(runtime, id).catch((error) => !hasCode(error, 'not_found'));
      if (!kept && !before) await runtime.delete(id).catch(() => undefined);
      await runtime.close();
      return { kept };
    },
  };
}
