// A GGUF model of a few megabytes, with weights that are set by hand. Its one layer adds nothing, so each token depends only
// on the token before it: after CALL_CUE it writes CALL, and after anything else it writes ANSWER. Then it stops.
import { writeFile } from 'node:fs/promises';

export const ANSWER = 'Done.';
export const CALL_CUE = '<|act|>';
const CALL = [
  '<tool_call>',
  '\n{"name": "call_ktool", "arguments": {"calls": [{"name": "weather", "arguments": {"city": "Oslo"}}], "wait": "all"}}\n',
  '</tool_call>',
];

const WIDTH = 32;
const ALIGNMENT = 32;
const KIND = { normal: 1, unknown: 2, control: 3, added: 4, byte: 6 };

const u32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const f32 = (value) => Buffer.from(Float32Array.of(value).buffer);
const string = (text) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
const TYPES = { u32: [4, u32], i32: [5, u32], f32: [6, f32], string: [8, string] };

function field([key, type, value]) {
  const [code, encode] = TYPES[type];
  const body = Array.isArray(value)
    ? [u32(9), u32(code), u64(value.length), Buffer.concat(value.map(encode))]
    : [u32(code), encode(value)];
  return Buffer.concat([string(key), ...body]);
}

/** Runs of up to three letters make prose about as long in tokens as we expect. Each digit is a token, as in Qwen's models. */
function vocabulary() {
  const letters = [...'▁abcdefghijklmnopqrstuvwxyz'];
  const longer = (runs) => runs.flatMap((run) => letters.slice(1).map((letter) => run + letter));
  const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`);
  return [
    ['<unk>', KIND.unknown],
    ['<s>', KIND.control],
    ['</s>', KIND.control],
    ...[ANSWER, CALL_CUE, ...CALL].map((text) => [text, KIND.added]),
    ...bytes.map((text) => [text, KIND.byte]),
    ...[...letters, ...longer(letters), ...longer(longer(letters))].map((text) => [text, KIND.normal]),
  ];
}

function weights(tokens) {
  // Each row is a token and the one that follows it, and has a dimension of its own. The first is for all other tokens.
  const chain = [CALL_CUE, ...CALL, '</s>'];
  const rules = [[undefined, ANSWER], [ANSWER, '</s>'], ...chain.slice(1).map((next, at) => [chain[at], next])];
  const [embedding, output] = [0, 1].map(() => new Float32Array(tokens.length * WIDTH));
  for (const [id, token] of tokens.entries()) {
    const rule = rules.findIndex(([before]) => before === token);
    embedding[id * WIDTH + Math.max(rule, 0)] = 1;
  }
  for (const [dimension, [, next]] of rules.entries()) output[tokens.indexOf(next) * WIDTH + dimension] = 10;
  const norms = ['output_norm', 'blk.0.attn_norm', 'blk.0.ffn_norm'];
  const zeros = ['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_gate', 'ffn_up', 'ffn_down'];
  return [
    ['token_embd', [WIDTH, tokens.length], embedding],
    ['output', [WIDTH, tokens.length], output],
    ...norms.map((name) => [name, [WIDTH], new Float32Array(WIDTH).fill(1)]),
    ...zeros.map((name) => [`blk.0.${name}`, [WIDTH, WIDTH], new Float32Array(WIDTH * WIDTH)]),
  ];
}

export async function writeTinyModel(path) {
  const entries = vocabulary();
  const tokens = entries.map(([text]) => text);
  const fields = [
    ['general.architecture', 'string', 'llama'],
    ['general.file_type', 'u32', 0],
    ['llama.context_length', 'u32', 131_072],
    ['llama.embedding_length', 'u32', WIDTH],
    ['llama.feed_forward_length', 'u32', WIDTH],
    ['llama.block_count', 'u32', 1],
    ['llama.attention.head_count', 'u32', 1],
    ['llama.attention.head_count_kv', 'u32', 1],
    ['llama.attention.layer_norm_rms_epsilon', 'f32', 1e-5],
    ['tokenizer.ggml.model', 'string', 'llama'],
    ['tokenizer.ggml.tokens', 'string', tokens],
    ['tokenizer.ggml.scores', 'f32', tokens.map((text) => text.length)],
    ['tokenizer.ggml.token_type', 'i32', entries.map(([, kind]) => kind)],
    ['tokenizer.ggml.bos_token_id', 'u32', 1],
    ['tokenizer.ggml.eos_token_id', 'u32', 2],
  ];
  const tensors = weights(tokens);
  let offset = 0;
  const index = tensors.flatMap(([name, shape, values]) => {
    const entry = [string(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(offset)];
    offset += values.byteLength;
    return entry;
  });
  const counts = [u32(3), u64(tensors.length), u64(fields.length)];
  const head = Buffer.concat([Buffer.from('GGUF'), ...counts, ...fields.map(field), ...index]);
  const padding = Buffer.alloc((ALIGNMENT - (head.length % ALIGNMENT)) % ALIGNMENT);
  await writeFile(path, [head, padding, ...tensors.map(([, , values]) => Buffer.from(values.buffer))]);
}
