// The programs that serve local models: how to recognise each, what it can tell of a model, and how it must be spoken to.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { CodexError } from '../errors.js';

/** Sends a GET, or with `body` a POST, to a path of the server. `json` is undefined if the answer is not JSON. */
export type Ask = (path: string, body?: object) => Promise<{ readonly status: number; readonly json: unknown }>;

/** What a server says of a model. Whatever it does not say is undefined. */
export interface ModelFacts {
  /** The tokens that the server has room for, which are often far fewer than the model was trained on. */
  readonly window?: number;
  /** Whether the next request will load the model. The server tells no window until then. */
  readonly isUnloaded?: boolean;
  readonly seesPictures?: boolean;
  readonly callsTools?: boolean;
}

export interface Program {
  readonly name: string;
  /** Codex's built-in provider for it. */
  readonly provider?: string;
  /** A path, and the answer that only this program gives there. */
  readonly signature: readonly [string, z.ZodType];
  /** Whether a chat template may get Codex's `developer` message as it is. Most templates skip that role. */
  readonly dropsInstructions: boolean;
  /** Whether it cuts the start off a prompt that is too long, and reports no error. */
  readonly truncates: boolean;
  /** A sentence that says how to give its models a window of this many tokens. */
  raiseWindow(tokens: number): string;
  describe(ask: Ask, model: string): Promise<ModelFacts>;
}

const tokens = z.int().positive().optional().catch(undefined);

const OllamaError = z.object({ error: z.string() });
const details = z.object({ family: z.string(), parameter_size: z.string() }).optional().catch(undefined);
const OllamaModel = z.object({
  capabilities: z.array(z.string()).optional(),
  remote_host: z.string().optional(),
  details,
});
const OllamaLoaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: tokens, details })) });

/** Models that share their weights are loaded once, and listed under the name of the first. */
function ollamaWindow(listing: unknown, model: string, weights: z.infer<typeof details>): number | undefined {
  const loaded = OllamaLoaded.safeParse(listing).data?.models ?? [];
  const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
  const named = loaded.find(({ name }) => names.includes(name.toLowerCase()));
  const alike = loaded.filter((entry) => isDeepStrictEqual(entry.details, weights));
  return (named ?? alike.sort((a, b) => (a.context_length ?? 0) - (b.context_length ?? 0))[0])?.context_length;
}

const ollama: Program = {
  name: 'Ollama',
  provider: 'ollama',
  signature: ['/api/tags', z.object({ models: z.array(z.object({ digest: z.string().min(1) })) })],
  dropsInstructions: true,
  truncates: true,
  raiseWindow: (size) => `Start Ollama with OLLAMA_CONTEXT_LENGTH=${size}, or set num_ctx in the model's Modelfile.`,
  async describe(ask, model) {
    const post = async (path: string) => {
      const { status, json } = await ask(path, { model });
      const reason = OllamaError.safeParse(json).data?.error;
      if (reason === undefined) return json;
      if (status !== 404) throw new CodexError('provider_error', `Ollama cannot load ${model}: ${reason}`);
      throw new CodexError('unknown_model', `Ollama has no model ${model}. Pull it, or name one from \`ollama list\`.`);
    };
    const {
      capabilities,
      remote_host: remote,
      details: weights,
    } = OllamaModel.safeParse(await post('/api/show')).data ?? {};
    const abilities = { seesPictures: capabilities?.includes('vision'), callsTools: capabilities?.includes('tools') };
    if (remote) return abilities;
    // Ollama chooses the window as it loads the model. A request with no prompt only loads it, as the turn would.
    await post('/api/generate');
    return { ...abilities, window: ollamaWindow((await ask('/api/ps')).json, model, weights) };
  },
};

const LlamaProps = z.object({
  default_generation_settings: z.object({ n_ctx: tokens }),
  modalities: z.object({ vision: z.boolean() }).optional(),
  chat_template_caps: z.object({ supports_tools: z.boolean().optional() }).optional(),
});

const llamaServer: Program = {
  name: 'llama-server',
  signature: ['/props', LlamaProps],
  dropsInstructions: false,
  truncates: false,
  raiseWindow: (size) => `Start llama-server with --ctx-size ${size} --parallel 1.`,
  async describe(ask, model) {
    const props = LlamaProps.safeParse((await ask(`/props?model=${encodeURIComponent(model)}`)).json).data;
    return {
      window: props?.default_generation_settings.n_ctx,
      seesPictures: props?.modalities?.vision,
      callsTools: props?.chat_template_caps?.supports_tools,
    };
  },
};

const StudioModels = z.object({
  data: z.array(z.object({ id: z.string(), type: z.string(), state: z.string(), loaded_context_length: tokens })),
});

const lmStudio: Program = {
  name: 'LM Studio',
  provider: 'lmstudio',
  signature: ['/api/v0/models', StudioModels],
  dropsInstructions: true,
  truncates: true,
  raiseWindow: (size) => `Load the model in LM Studio with a context length of ${size}.`,
  async describe(ask, model) {
    const entry = StudioModels.safeParse((await ask('/api/v0/models')).json).data?.data.find(({ id }) => id === model);
    if (!entry) return {};
    const { loaded_context_length: window, state, type } = entry;
    return { window, isUnloaded: state !== 'loaded', seesPictures: type === 'vlm' };
  },
};

/** Some programs imitate Ollama's API, so it comes last. */
export const PROGRAMS: readonly Program[] = [llamaServer, lmStudio, ollama];
