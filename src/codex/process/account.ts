import { z } from 'zod';
import { hasCode, messageOf } from '../../base/errors.js';
import { type CodexOptions, codexEnv } from './binary.js';
import type { Rpc } from './rpc.js';

/** The first of these that is set wins. */
const KEY_VARIABLES = ['CODEX_API_KEY', 'OPENAI_API_KEY'];

/** With this setting, Codex keeps a login in memory only. It then sees no stored login either. */
export const LOGIN_IN_MEMORY = { cli_auth_credentials_store: 'ephemeral' };

/** `getAuthStatus` tells more kinds of login apart than `account/read`, whose names `Account` uses. */
const METHODS = new Map([
  ['apikey', 'apiKey'],
  ['chatgptAuthTokens', 'chatgpt'],
  ['agentIdentity', 'chatgpt'],
  ['personalAccessToken', 'chatgpt'],
  ['bedrockApiKey', 'amazonBedrock'],
  ['bedrockAccessKeys', 'amazonBedrock'],
]);

const StatusReply = z.object({ authMethod: z.string().nullish(), requiresOpenaiAuth: z.boolean().nullish() });
const AccountReply = z.object({ account: z.object({ type: z.string() }).nullish() });
const StoreReply = z.object({ config: z.object({ cli_auth_credentials_store: z.string().nullish() }) });

/** The state of Codex's login, as the adapter's `account` gives it. */
export interface Account {
  /** Whether a turn could start: somebody is signed in, or the provider needs no OpenAI login. */
  readonly ready: boolean;
  /** How the user is signed in, such as `chatgpt` or `apiKey`. */
  readonly method: string | undefined;
}

export interface Login {
  readonly account: Account;
  /** Whether it is an OpenAI login that Codex has stored, which decides the models that are on offer. */
  readonly stored: boolean;
  /** A sentence to add to a `not_signed_in` error. */
  readonly hint?: string;
}

export interface EnvironmentKey {
  readonly variable: string;
  readonly value: string;
}

export function environmentKey(options: CodexOptions): EnvironmentKey | undefined {
  // A key that is given as an option wins over one that is inherited, whichever variable each is in.
  return [options.env ?? {}, codexEnv(options)]
    .flatMap((env) => KEY_VARIABLES.map((variable) => ({ variable, value: env[variable]?.trim() ?? '' })))
    .find(({ value }) => value);
}

/** Reads the login that the process started with. Unlike `account/read`, this never asks OpenAI. */
export async function readLogin(rpc: Rpc): Promise<Login> {
  const params = { includeToken: false, refreshToken: false };
  const { authMethod, requiresOpenaiAuth } = await rpc.request('getAuthStatus', params, StatusReply);
  if (authMethod) {
    return { account: { ready: true, method: METHODS.get(authMethod) ?? authMethod }, stored: true };
  }
  if (requiresOpenaiAuth !== false) return signedOut('Or set OPENAI_API_KEY, and start again.');
  // Only `account/read` names another provider's account, such as Amazon Bedrock's, and it does so from the settings.
  const { account } = await rpc.request('account/read', {}, AccountReply);
  return { account: { ready: true, method: account?.type }, stored: false };
}

/** Signs in a process that was started with `LOGIN_IN_MEMORY`. The key is sent on stdin, never in a file or an argument. */
export async function signInWithKey(rpc: Rpc, { variable, value }: EnvironmentKey): Promise<Login> {
  const { config } = await rpc.request('config/read', {}, StoreReply);
  // An administrator's settings can overrule ours.
  if (config.cli_auth_credentials_store !== LOGIN_IN_MEMORY.cli_auth_credentials_store) {
    return signedOut(`${variable} was not used, because Codex's settings would have it stored.`);
  }
  try {
    await rpc.request('account/login/start', { type: 'apiKey', apiKey: value }, z.unknown());
  } catch (error) {
    if (!hasCode(error, 'codex_refused')) throw error;
    return signedOut(`${variable} was not used. ${messageOf(error).replaceAll(value, variable)}`);
  }
  return { account: { ready: true, method: 'apiKey' }, stored: false, hint: `The key in use is from ${variable}.` };
}

function signedOut(hint: string): Login {
  return { account: { ready: false, method: undefined }, stored: false, hint };
}
