import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import installed from '../../installed.cjs';
import { CodexError } from '../errors.js';

/** Where Codex is, and whose login and settings it uses. */
export interface CodexOptions {
  /** Defaults to `CODEX_HOME`, then `~/.codex`. */
  readonly home?: string;
  /** A native executable to run in place of the pinned one. */
  readonly binary?: string;
  /** Added to this process's environment, for a provider's API key for example. */
  readonly env?: Readonly<Record<string, string>>;
  /** How long Codex may take to answer one request. Defaults to 30 seconds. */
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
