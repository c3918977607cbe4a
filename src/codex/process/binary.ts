import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import installed from '../../installed.cjs';
import { CodexError } from '../errors.js';

/** Where Codex is, and whose login and settings it uses. */
export interface CodexOptions {
  /**
   * The Codex home, which holds the login and `config.toml`. Defaults to `CODEX_HOME`, and then to `~/.codex`.
   * Meanwhile keeps an edited list of models in the folder `meanwhile` there. It never writes `config.toml` or copies
   * `auth.json`.
   *
   * If the home has an `AGENTS.md`, Codex runs in the folder `meanwhile/home` there, which links to the login and the
   * settings. Codex then cannot use a login in the system keyring, or a relative path in `config.toml` that leads out
   * of the home.
   */
  readonly home?: string;
  /** The path of a native Codex executable, to run in place of the pinned one that comes with the package. */
  readonly binary?: string;
  /** Variables that Codex gets in addition to this process's environment, such as a provider's API key. */
  readonly env?: Readonly<Record<string, string>>;
  /** How many milliseconds Codex may take to answer one request from Meanwhile. Defaults to 30,000. */
  readonly requestTimeoutMs?: number;
}

const SYSTEMS: Partial<Record<NodeJS.Platform, string>> = {
  linux: 'unknown-linux-musl',
  darwin: 'apple-darwin',
  win32: 'pc-windows-msvc',
};

/** The native binary, not npm's wrapper script: killing the wrapper would leave the binary running. */
export function codexBinary(options: CodexOptions = {}): string {
  const { binary: given } = options;
  // Codex is started in another folder, so a path is made absolute. A bare name is left for PATH to find.
  if (given) return basename(given) === given ? given : resolve(given);
  const { platform, arch } = process;
  const name = `@openai/codex-${platform}-${arch}`;
  const target = `${arch === 'arm64' ? 'aarch64' : 'x86_64'}-${SYSTEMS[platform]}`;
  try {
    const wrapper = installed.resolve('@openai/codex/package.json');
    const root = dirname(createRequire(wrapper).resolve(`${name}/package.json`));
    const binary = join(root, 'vendor', target, 'bin', platform === 'win32' ? 'codex.exe' : 'codex');
    if (!existsSync(binary)) throw new Error(`${binary} does not exist`);
    return binary;
  } catch (cause) {
    const advice = 'Install again, with optional dependencies allowed. For a bundled app, see docs/library.md.';
    throw new CodexError('codex_missing', `The Codex binary in ${name} is missing. ${advice}`, { cause });
  }
}

export function codexHome(options: CodexOptions = {}): string {
  return resolve(options.home || process.env.CODEX_HOME || join(homedir(), '.codex'));
}

export function codexEnv(options: CodexOptions = {}): NodeJS.ProcessEnv {
  return { ...process.env, ...options.env, CODEX_HOME: codexHome(options) };
}
