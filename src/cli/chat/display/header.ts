import { visibleWidth } from '@earendil-works/pi-tui';
import type { ConversationApi } from '../../../client/index.js';
import type { Models } from '../../../interface/models.js';
import { dim, yellow } from '../../output/style.js';
import { duration, oneLine } from '../../output/terminal.js';

/** From this share of a rate limit on, the header says when it resets. */
const NEARLY_SPENT = 80;

/**
 * The input line's upper border, which names the model and what has been used of its context and its rate limits. These
 * change with every response, and a line at the top of the log could not be redrawn once it had scrolled off.
 */
export class Header {
  /** Undefined until the host has answered, or if it cannot. */
  models: Models | undefined;
  readonly #onSwitch: (current: Models['current']) => void;
  #reads = 0;

  /** `onSwitch` is called when the model or its effort is found to have changed, whoever changed it. */
  constructor(onSwitch: (current: Models['current']) => void) {
    this.#onSwitch = onSwitch;
  }

  /** Asks for the facts again. Answers can come out of order, and only that to the last question is shown. */
  async read(chat: Pick<ConversationApi, 'models'>): Promise<Models> {
    const read = ++this.#reads;
    const models = await chat.models();
    if (read !== this.#reads) return models;
    const { current } = models;
    const before = this.models?.current ?? current;
    this.models = models;
    if (current.model !== before.model || current.effort !== before.effort) this.#onSwitch(current);
    return models;
  }

  render(width: number, contextTokens: number | undefined, now: number): string {
    const facts = this.#facts(contextTokens, now).join(dim(' · '));
    const start = facts ? `${dim('──')} ${facts} ` : '';
    return start + dim('─'.repeat(Math.max(0, width - visibleWidth(start))));
  }

  #facts(contextTokens: number | undefined, now: number): string[] {
    if (!this.models) return [];
    const { current, rateLimits } = this.models;
    const used = contextTokens === undefined ? [] : [Math.round((100 * contextTokens) / current.contextLimit)];
    return [
      oneLine(`${current.model} ${current.effort ?? ''}`),
      ...used.map((percent) => dim(`context ${percent}%`)),
      ...rateLimits.filter(({ resetsAt = Infinity }) => resetsAt > now).map((limit) => limitText(limit, now)),
    ];
  }
}

function limitText(
  { usedPercent, limitId, windowMinutes, resetsAt }: Models['rateLimits'][number],
  now: number,
): string {
  const name = limitId ? `${oneLine(limitId)} ` : '';
  const text = `${name}${windowMinutes ? windowText(windowMinutes) : 'rate'} limit ${Math.round(usedPercent)}%`;
  if (usedPercent < NEARLY_SPENT) return dim(text);
  return yellow(resetsAt === undefined ? text : `${text}, resets in ${duration(resetsAt - now)}`);
}

function windowText(minutes: number): string {
  if (minutes % 1440 === 0) return `${minutes / 1440}d`;
  return minutes % 60 === 0 ? `${minutes / 60}h` : `${minutes}m`;
}
