import { z } from 'zod';
import { inspectJson } from '../../base/json-text.js';
import type { Usage } from '../../view/usage.js';
import { CodexError } from '../errors.js';
import type { Params } from '../process/rpc.js';
import type { Input, NativeTool, PastMessage, ToolCall, TurnEvent } from '../provider.js';
import { failure, isFiltered, turnFailure } from './failures.js';

/** The most characters that Codex takes in one `turn/start` or `turn/steer`. */
export const MAX_INPUT_CHARS = 1_048_576;
/** Codex's JSON parser gives up at this depth. */
const CODEX_MAX_DEPTH = 127;

// These schemas are lenient on purpose: they name only what we read, so that an unexpected field cannot make us miss a
// turn's end. Most items lack most fields, so `default` comes before `catch`, which is far slower.
const text = z.string().default('').catch('');
const count = z.number().catch(0);
const Item = z.object({
  type: text,
  text,
  phase: z.unknown().optional(),
  name: text,
  namespace: text,
  call_id: text,
  arguments: text,
  input: text,
});
const ItemParams = z.object({ item: Item });
const Tokens = z.object({
  inputTokens: count,
  cachedInputTokens: count,
  outputTokens: count,
  reasoningOutputTokens: count,
  cacheWriteInputTokens: count,
});
const Retry = z.object({ error: z.object({ additionalDetails: text }) });
const TurnEnd = z.object({
  status: text,
  error: z.object({ message: text, codexErrorInfo: z.unknown().optional() }).optional().catch(undefined),
});

const PHASES = new Map<unknown, 'commentary' | 'final'>([
  ['commentary', 'commentary'],
  ['partial_answer', 'final'],
  ['final_answer', 'final'],
]);

export function partsOf(input: Input): readonly (string | { readonly image: string })[] {
  return typeof input === 'string' ? [input] : input;
}

export function inputChars(input: Input): number {
  return partsOf(input).reduce((sum, part) => sum + (typeof part === 'string' ? part.length : 0), 0);
}

export function userInput(input: Input): Params[] {
  return partsOf(input).map((part) =>
    typeof part === 'string' ? { type: 'text', text: part, text_elements: [] } : { type: 'image', url: part.image },
  );
}

export function injectedMessage({ role, input }: PastMessage): Params {
  const type = role === 'user' ? 'input_text' : 'output_text';
  const content = partsOf(input).map((part) =>
    typeof part === 'string' ? { type, text: part } : { type: 'input_image', image_url: part.image },
  );
  return { type: 'message', role, content };
}

/** A turn's event, or news that only the turn itself needs. */
export type Decoded =
  | TurnEvent
  /** A call has its output, and so will never be asked about. */
  | { readonly type: 'output'; readonly callId: string }
  | { readonly type: 'messageStart' }
  /** Codex is about to repeat a request that will only fail again. */
  | { readonly type: 'futileRetry'; readonly error: CodexError };

export function decode(method: string, params: Params, tools: readonly NativeTool[]): Decoded | undefined {
  switch (method) {
    case 'item/agentMessage/delta':
      return { type: 'delta', text: text.parse(params.delta) };
    case 'item/reasoning/summaryTextDelta':
    case 'item/reasoning/textDelta':
      return { type: 'reasoning', text: text.parse(params.delta) };
    case 'item/started':
      return ItemParams.safeParse(params).data?.item.type === 'agentMessage' ? { type: 'messageStart' } : undefined;
    case 'item/completed': {
      const item = ItemParams.safeParse(params).data?.item;
      if (item?.type === 'agentMessage') return textOf(item);
      return item?.type === 'contextCompaction' ? { type: 'compacted' } : undefined;
    }
    case 'rawResponseItem/completed': {
      const item = ItemParams.safeParse(params).data?.item;
      if (item?.type === 'function_call_output') return { type: 'output', callId: item.call_id };
      const isCall = item?.type === 'function_call' || item?.type === 'custom_tool_call';
      return isCall ? { type: 'call', call: callOf(item, tools) } : undefined;
    }
    case 'rawResponse/completed':
      return { type: 'responseEnd', usage: usageOf(params.usage) };
    case 'error':
      return params.willRetry === true ? retryOf(params) : undefined;
    case 'turn/completed':
      return endOf(TurnEnd.safeParse(params.turn).data);
    default:
      return undefined;
  }
}

function retryOf(params: Params): Decoded {
  const reason = Retry.safeParse(params).data?.error.additionalDetails ?? '';
  return isFiltered(reason) ? { type: 'futileRetry', error: failure('provider_refused', reason) } : { type: 'discard' };
}

function textOf(item: z.infer<typeof Item>): TurnEvent {
  const phase = PHASES.get(item.phase);
  return { type: 'text', text: item.text, ...(phase && { phase }) };
}

function usageOf(reported: unknown): Usage {
  const { reasoningOutputTokens, cacheWriteInputTokens, ...usage } =
    Tokens.safeParse(reported).data ?? Tokens.parse({});
  return {
    ...usage,
    ...(reasoningOutputTokens > 0 && { reasoningTokens: reasoningOutputTokens }),
    ...(cacheWriteInputTokens > 0 && { cacheWriteInputTokens }),
  };
}

function endOf(turn: z.infer<typeof TurnEnd> | undefined): TurnEvent {
  if (turn?.status === 'completed') return { type: 'completed' };
  if (turn?.status === 'interrupted') return { type: 'failed', error: interrupted() };
  const { codexErrorInfo, message } = turn?.error ?? {};
  return { type: 'failed', error: turnFailure(codexErrorInfo, message) };
}

export function interrupted(): CodexError {
  return new CodexError('interrupted', 'The turn was interrupted.');
}

function callOf(item: z.infer<typeof Item>, tools: readonly NativeTool[]): ToolCall {
  const name = item.namespace === '' || item.namespace === 'functions' ? item.name : `${item.namespace}.${item.name}`;
  if (item.type !== 'function_call') {
    return { callId: item.call_id, name, arguments: item.input, rejection: 'It must be a function call.' };
  }
  const call = { callId: item.call_id, name, arguments: item.arguments };
  if (!tools.some((tool) => tool.name === name)) return { ...call, rejection: 'There is no native tool of that name.' };
  return codexCanParse(item.arguments) ? call : { ...call, rejection: 'Codex cannot read its arguments.' };
}

function codexCanParse(json: string): boolean {
  try {
    JSON.parse(json);
  } catch {
    return false;
  }
  const { depth, hasLoneSurrogate } = inspectJson(json);
  return depth <= CODEX_MAX_DEPTH && !hasLoneSurrogate;
}
