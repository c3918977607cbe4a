import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Served } from '../../codex/adapter/server.js';
import { registryOf } from '../../runtime/agents/agents.js';
import { instructionsOf } from '../../runtime/turns/instructions.js';
import { tokensOfText } from '../../runtime/turns/thread.js';
import { leastContextLimit } from '../../runtime/turns/threads.js';
import { askUser, standardTools } from '../../tools/index.js';
import { defaultAgent } from '../host/default-agent.js';

/** Leaves room for a few files beside the instructions. */
const ADVISED_WINDOW = 32_768;

/** In the smallest window that is accepted, nearly every message brings a checkpoint. */
const MARGIN = 2;

const written = (tokens: number) => tokens.toLocaleString('en-US');

/** Returns what it found about a model that is not OpenAI's, or throws what is wrong together with its remedy. */
export async function checkModel({ model, program, facts, setting, contextLimit }: Served): Promise<string> {
  const name = `${model} on ${program?.name ?? 'your provider'}`;
  if (facts.callsTools === false)
    throw new Error(`${name} cannot call tools. Choose a model whose chat template has them.`);
  const window = Math.min(facts.window ?? Number.POSITIVE_INFINITY, setting ?? Number.POSITIVE_INFINITY);
  if (!Number.isFinite(window)) {
    if (program && facts.isUnloaded) throw new Error(`${name} is not loaded. ${program.raiseWindow(ADVISED_WINDOW)}`);
    const unknown = `${name} does not tell the size of its window. Set model_context_window in Codex's config.toml.`;
    if (program?.truncates) throw new Error(unknown);
    return unknown;
  }
  const found = `${name} has a window of ${written(window)} tokens`;
  const instructions = await instructionTokens();
  if (contextLimit >= leastContextLimit(instructions) * MARGIN)
    return `${found}${facts.seesPictures === false ? ', and cannot see pictures' : ''}`;
  const remedy =
    program && window === facts.window && window < ADVISED_WINDOW
      ? program.raiseWindow(ADVISED_WINDOW)
      : "Raise model_context_window in Codex's config.toml, and model_auto_compact_token_limit if it is set.";
  const need = `The chat's instructions take about ${written(instructions)}, which leaves too little for a conversation.`;
  throw new Error(`${found}. ${need} ${remedy}`);
}

/** Of the chat's agent in an empty workspace. A project's rules and MCP servers add to that. */
async function instructionTokens(): Promise<number> {
  const workspace = await mkdtemp(join(tmpdir(), 'meanwhile-doctor-'));
  try {
    const { tools, instructions, scripts } = defaultAgent({ workspace }, [...standardTools({ workspace }), askUser()]);
    const registry = registryOf(Array.isArray(tools) ? tools : [], { scripts });
    return tokensOfText(instructionsOf(registry, String(instructions)));
  } finally {
    await rm(workspace, { recursive: true, force: true });
  }
}
