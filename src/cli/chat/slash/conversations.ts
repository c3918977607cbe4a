import { hasCode } from '../../../base/errors.js';
import type { ConversationInfo } from '../../../interface/options.js';
import { usageError } from '../../output/report.js';
import { duration, oneLine } from '../../output/terminal.js';
import type { CommandContext } from './context.js';

const LISTED = 50;
const DAY_MS = 86_400_000;

export async function startNew(context: CommandContext, text: string): Promise<void> {
  if (text) throw usageError('/new takes nothing after it. Send your message once the conversation has begun.');
  await context.switchTo(await context.link.another());
}

export async function resume(context: CommandContext, text: string): Promise<void> {
  const { link, log } = context;
  const named = text ? await described(context, text) : undefined;
  const search = (query: string) => itemsFor(context, query);
  const id = named?.id ?? (await context.pick({ title: 'Resume', query: oneLine(text, 200), search }));
  if (id === link.info.id) log.note('You are in that conversation.');
  else if (id !== undefined) await context.switchTo(await link.another(id));
}

export async function compact({ chat, log }: CommandContext, text: string): Promise<void> {
  if (text) throw usageError('/compact takes nothing after it.');
  if (chat.status().state === 'running') throw usageError('The model is at work. Wait for it, or stop it with Esc.');
  log.note((await chat.compact()) ? 'Summarising the history. The jobs go on.' : 'There is nothing new to summarise.');
}

/** Text that is no ID is something to search for. */
function described({ link }: CommandContext, id: string): Promise<ConversationInfo | undefined> {
  return link.runtime.describe(id).catch((error) => {
    if (!hasCode(error, 'not_found') && !hasCode(error, 'invalid_argument')) throw error;
    return undefined;
  });
}

async function itemsFor(context: CommandContext, query: string) {
  const { link } = context;
  const { conversationsIn } = await import('../../host/conversation.js');
  const folder = link.server === undefined ? context.folder : undefined;
  const named = query ? await described(context, query) : undefined;
  const found = named ? [named] : [];
  for await (const info of conversationsIn(link.runtime, { folder, query: query || undefined })) {
    if (info.id !== named?.id && info.id !== link.info.id) found.push(info);
    if (found.length === LISTED) break;
  }
  return found.map(({ id, title, updatedAt, status }) => ({
    value: id,
    label: oneLine(title || id),
    description: [ago(updatedAt), status.state !== 'quiet' && status.state, oneLine(id)].filter(Boolean).join(' · '),
  }));
}

function ago(at: number): string {
  const ms = Date.now() - at;
  return `${ms < DAY_MS ? duration(ms).split(' ')[0] : `${Math.floor(ms / DAY_MS)}d`} ago`;
}
