import { type ChatBox, USER_MESSAGE } from '../../boxes/box.js';
import type { Thread } from '../../codex/provider.js';
import { Shim } from '../../codex/shim/shim.js';
import { escapeHeaders, firstUnanswered, modelInput, type Passage, sinceCheckpoint } from '../../state/model-input.js';
import { NO_USAGE } from '../../view/usage.js';
import type { ConversationContext } from '../calls/context.js';
import type { Journal } from '../journal/journal.js';
import { admitRequest } from './budget.js';
import { ResponseDeadline } from './deadline.js';
import { StallError } from './failures.js';
import { SUMMARY_INSTRUCTIONS } from './instructions.js';
import { BYTES_PER_TOKEN, notesOf, type ThreadSetup, tokensOf, tokensOfText } from './thread.js';

const CUT = '(Cut: the summary was too long. read_history has the rest of the conversation.)';

export interface CheckpointPlan {
  /** The summary that the new one builds on. */
  readonly earlier: string | undefined;
  /** What to summarise. The boxes after these stay as they are. */
  readonly passages: readonly Passage[];
}

/**
 * Chooses what a checkpoint covers. It leaves the newest quarter of what fits in `room`, and all the input that the
 * model has yet to answer if that fits. After an overflow, or if that does not fit, it is the newest message that stays.
 */
export function planCheckpoint(journal: Journal, room: number, overflowed: boolean): CheckpointPlan {
  const { earlier, passages, boxes } = uncovered(journal);
  // tail[i] is the size of passages[i] and all that follows it.
  const tail = new Array<number>(passages.length + 1).fill(0);
  for (let at = passages.length - 1; at >= 0; at -= 1)
    tail[at] = (tail[at + 1] ?? 0) + tokensOf(passages.slice(at, at + 1));
  const recent = tail.findIndex((tokens) => tokens <= Math.min(room, tail[0] ?? 0) / 4);
  const unanswered = firstUnanswered(boxes);
  const message = boxes.findLastIndex(({ type }, at) => at >= unanswered && type === USER_MESSAGE);
  const choices = overflowed && message >= 0 ? [message] : [unanswered, message];
  const fits = (at: number) => at >= 0 && (tail[at] ?? 0) <= room * 0.9;
  // Results that have overflowed all by themselves can only be read through a summary.
  const kept = overflowed && message < 0 && unanswered === 0 ? recent : (choices.find(fits) ?? recent);
  return { earlier, passages: passages.slice(0, Math.min(recent, kept)) };
}

/** For a checkpoint that somebody has asked for: it covers all but the input that the model has yet to answer. */
export function planWholeCheckpoint(journal: Journal): CheckpointPlan {
  const { earlier, passages, boxes } = uncovered(journal);
  return { earlier, passages: passages.slice(0, firstUnanswered(boxes)) };
}

function uncovered(journal: Journal): CheckpointPlan & { readonly boxes: readonly ChatBox[] } {
  const { checkpoint, later } = sinceCheckpoint(journal.state.boxes());
  const passages = modelInput(
    later.map((box) => ({ kind: 'box', box })),
    notesOf(journal),
  );
  return { earlier: checkpoint?.summary, passages, boxes: later };
}

/**
 * Has the model summarise a plan's boxes, in parts of at most `partTokens`. Each part's checkpoint is stored
 * as it is made, so a failure loses no history and no finished part.
 */
export async function summarise(
  context: ConversationContext,
  setup: ThreadSetup,
  plan: CheckpointPlan,
  partTokens: number,
  signal: AbortSignal,
): Promise<void> {
  const { journal } = context;
  let summary = plan.earlier;
  for (const { text, through } of partsOf(plan.passages, partTokens)) {
    const earlier = summary === undefined ? '' : `The summary so far:\n${escapeHeaders(summary)}\n\n`;
    const prompt = `${earlier}The conversation:\n${text}\n\nThat is the end of it. Write the summary.`;
    await admitRequest(context, tokensOfText(prompt), signal);
    const whole = await askOnce(context, setup, prompt, signal);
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
function* partsOf(passages: readonly Passage[], limit: number): Generator<{ text: string; through?: number }> {
  let texts: string[] = [];
  let tokens = 0;
  let through: number | undefined;
  for (let { box, text } of passages) {
    if (texts.length > 0 && tokens + tokensOfText(text) > limit) {
      yield { text: texts.join('\n'), through };
      texts = [];
      tokens = 0;
    }
    while (tokensOfText(text) > limit) {
      const { read } = new TextEncoder().encodeInto(text, new Uint8Array(limit * BYTES_PER_TOKEN));
      yield { text: text.slice(0, read) };
      text = `(Box ${box?.id} goes on.)\n${text.slice(read)}`;
    }
    texts.push(text);
    tokens += tokensOfText(text);
    through = box?.id;
  }
  if (texts.length > 0) yield { text: texts.join('\n'), through };
}

async function askOnce(
  { env, journal }: ConversationContext,
  { model, effort }: ThreadSetup,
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
  // The provider bills a response that we cut off, but never reports its size.
  const onCutOff = () => {
    const inputTokens = tokensOfText(SUMMARY_INSTRUCTIONS + prompt);
    if (thread) journal.spend({ ...NO_USAGE, inputTokens }, thread.model ?? model);
  };
  const forgetEstimate = () => deadline.signal.removeEventListener('abort', onCutOff);
  deadline.signal.addEventListener('abort', onCutOff);
  try {
    const { items } = await shim.infer([prompt], {
      signal: deadline.signal,
      onEvent(event) {
        if (event.type !== 'responseEnd' || deadline.signal.aborted) return;
        forgetEstimate();
        journal.spend(event.usage, thread?.model ?? model);
      },
    });
    const text = items[0]?.kind === 'text' ? items[0].text.trim() : '';
    if (!text) throw useless('wrote nothing');
    return text;
  } finally {
    forgetEstimate();
    deadline.clear();
    if (shim.hasThread) void shim.closeConversation();
  }
}
