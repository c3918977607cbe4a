import type { ChatBox } from '../../boxes/box.js';
import type { Thread } from '../../codex/provider.js';
import { Shim } from '../../codex/shim/shim.js';
import { escapeHeaders, project } from '../../state/projection.js';
import type { Environment } from '../environment.js';
import type { Journal } from '../journal/journal.js';
import { ResponseDeadline } from './deadline.js';
import { StallError } from './failures.js';
import { BYTES_PER_TOKEN, type CheckpointPlan, tokensOfText } from './input/context.js';
import { noteOn, stoppedNote } from './input/notes.js';
import { SUMMARY_INSTRUCTIONS } from './instructions.js';
import type { ThreadSetup } from './kept-threads.js';

const MIN_PART_TOKENS = 2000;
const CUT = '(Cut: the summary was too long. read_history has the rest of the conversation.)';

interface Summariser {
  readonly journal: Journal;
  readonly setup: ThreadSetup;
  /** Throws if the model must not be asked. */
  beforeRequest(): Promise<void>;
}

/**
 * Has the model summarise a plan's boxes, in parts that each fit well within `budget`. Each part's checkpoint is stored
 * as it is made, so a failure loses no history and no finished part.
 */
export async function summarise(
  env: Environment,
  { journal, setup, beforeRequest }: Summariser,
  plan: CheckpointPlan,
  budget: number,
  signal: AbortSignal,
): Promise<void> {
  const partTokens = Math.max(MIN_PART_TOKENS, Math.floor(budget / 2));
  let summary = plan.earlier;
  for (const { text, through } of partsOf(journal, plan.boxes, partTokens)) {
    const earlier = summary === undefined ? '' : `The summary so far:\n${escapeHeaders(summary)}\n\n`;
    const prompt = `${earlier}The conversation:\n${text}\n\nThat is the end of it. Write the summary.`;
    await beforeRequest();
    const whole = await askOnce(env, setup, journal, prompt, signal);
    // A summary as long as its source would bring on the next checkpoint at once.
    const latest = whole.length > partTokens ? `${whole.slice(0, partTokens).toWellFormed()}\n${CUT}` : whole;
    summary = latest;
    if (through === undefined) continue;
    await journal.step(() => {
      journal.change((state) => state.acceptCheckpoint({ summary: latest, through }));
      journal.record.checkpointStored();
    }, signal);
  }
}

/** `through` is the last box that a part completes. A box too large for one part is spread over several. */
function* partsOf(
  journal: Journal,
  boxes: readonly ChatBox[],
  limit: number,
): Generator<{ text: string; through?: number }> {
  let texts: string[] = [];
  let tokens = 0;
  let through: number | undefined;
  for (const box of boxes) {
    let text = stoppedNote(box) + project({ kind: 'box', box }) + noteOn(box, journal);
    if (texts.length > 0 && tokens + tokensOfText(text) > limit) {
      yield { text: texts.join('\n'), through };
      texts = [];
      tokens = 0;
    }
    while (tokensOfText(text) > limit) {
      const { read } = new TextEncoder().encodeInto(text, new Uint8Array(limit * BYTES_PER_TOKEN));
      yield { text: text.slice(0, read) };
      text = `(Box ${box.id} goes on.)\n${text.slice(read)}`;
    }
    texts.push(text);
    tokens += tokensOfText(text);
    through = box.id;
  }
  if (texts.length > 0) yield { text: texts.join('\n'), through };
}

async function askOnce(
  env: Environment,
  { model, effort }: ThreadSetup,
  journal: Journal,
  prompt: string,
  parent: AbortSignal,
): Promise<string> {
  const useless = (what: string) =>
    new StallError('checkpoint_failed', `Asked for a summary, the model ${what}. Nothing is lost; retry.`);
  let thread: Thread | undefined;
  const shim = new Shim<string>({
    adapter: { startThread: async (options) => (thread = await env.provider.startThread(options)) },
    model,
    effort,
    instructions: SUMMARY_INSTRUCTIONS,
    codec: { tools: [], toolCallBox: () => '', boxText: (text) => text },
    launcher: { launchStage: () => Promise.reject(useless('called a tool')) },
  });
  const deadline = new ResponseDeadline(env, journal, parent);
  try {
    const { items } = await shim.infer([prompt], {
      signal: deadline.signal,
      onEvent: (event) =>
        event.type === 'responseEnd' && journal.record.tokensSpent(event.usage, thread?.model ?? model),
    });
    const text = items[0]?.kind === 'text' ? items[0].text.trim() : '';
    if (!text) throw useless('wrote nothing');
    return text;
  } finally {
    deadline.clear();
    if (shim.hasThread) void shim.closeConversation();
  }
}
