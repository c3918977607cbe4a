import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { z } from 'zod';
import { type CodexOptions, codexEnv, codexHome } from '../process/binary.js';

/** Codex's built-in providers for local programs, and the port of each. */
const PORTS = new Map([
  ['ollama', 11_434],
  ['lmstudio', 1234],
]);

const text = z.string().nullish();
const strings = z.record(z.string(), z.string()).nullish();

/** The part of Codex's settings that says where requests go. */
export const ProviderSettings = z.object({
  model_provider: text,
  model_providers: z
    .record(
      z.string(),
      z.object({
        base_url: text,
        env_key: text,
        experimental_bearer_token: text,
        http_headers: strings,
        env_http_headers: strings,
        requires_openai_auth: z.boolean().nullish(),
        request_max_retries: z.number().nullish(),
        stream_max_retries: z.number().nullish(),
      }),
    )
    .nullish()
    .catch(undefined),
});

/** A provider that is not OpenAI. */
export interface Endpoint {
  readonly baseUrl: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Its ID, if it is one of Codex's built-in providers. */
  readonly builtIn?: string;
  /**
   * The part of `thread/start` that has Codex repeat a failed request this often, unless the user has said how often. By
   * itself Codex sends it 30 times, and local programs answer 500 to much that they will never accept.
   */
  withRetries(retries: number): { readonly modelProvider?: string; readonly config: object };
}

/** The variables in which Codex finds a provider's key. The `.env` in its home can set any but Codex's own. */
export async function providerEnv(options: CodexOptions): Promise<NodeJS.ProcessEnv> {
  const file = await readFile(join(codexHome(options), '.env')).catch(() => undefined);
  const saved = Object.entries(parseEnv(new TextDecoder().decode(file)));
  return { ...codexEnv(options), ...Object.fromEntries(saved.filter(([name]) => !/^CODEX_/i.test(name))) };
}

/** Gives nothing for OpenAI, nor for a provider of the user's own that is asked for one of OpenAI's models. */
export function endpointOf(
  settings: z.infer<typeof ProviderSettings>,
  env: NodeJS.ProcessEnv,
  isOpenAiModel: boolean,
): Endpoint | undefined {
  const id = settings.model_provider ?? '';
  const port = PORTS.get(id);
  if (port) return builtIn(id, env.CODEX_OSS_BASE_URL || `http://localhost:${Number(env.CODEX_OSS_PORT) || port}/v1`);
  const own = settings.model_providers?.[id];
  if (isOpenAiModel || !own?.base_url || own.requires_openai_auth || !URL.canParse(own.base_url)) return undefined;
  const key = own.env_key ? env[own.env_key] : own.experimental_bearer_token;
  const fromEnv = Object.entries(own.env_http_headers ?? {}).flatMap(([header, name]) =>
    env[name] ? [[header, env[name]]] : [],
  );
  return {
    baseUrl: own.base_url,
    headers: { ...own.http_headers, ...Object.fromEntries(fromEnv), ...(key && { authorization: `Bearer ${key}` }) },
    withRetries: (retries) => ({
      config: {
        model_providers: {
          [id]: {
            request_max_retries: own.request_max_retries ?? 0,
            stream_max_retries: own.stream_max_retries ?? retries,
          },
        },
      },
    }),
  };
}

/** A built-in provider cannot be changed, so the thread gets one of ours with the same address. */
function builtIn(id: string, baseUrl: string): Endpoint {
  const modelProvider = `meanwhile-${id}`;
  return {
    baseUrl,
    headers: {},
    builtIn: id,
    withRetries: (retries) => ({
      modelProvider,
      config: {
        model_providers: {
          [modelProvider]: { name: id, base_url: baseUrl, request_max_retries: 0, stream_max_retries: retries },
        },
      },
    }),
  };
}
