// What a command needs from the user's home, and what it must never get from there.
import { readFileSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { contains, entriesOf, existing, hasLinkIn, isInAny, isProgram, statOf } from './paths.js';

const words = (text: string) => text.trim().split(/\s+/);

/** Where a tool keeps its login beside its programs, only the other parts are listed. */
const TOOLCHAINS = words(`
  .asdf .local/share/mise .proto/bin .proto/shims .proto/tools .nix-profile .linuxbrew .tool-versions .local/bin .local/lib
  .nvm .config/nvm .fnm .local/share/fnm .volta .nodenv .n .nvmrc .node-version .bun/bin .bun/install .deno/bin .cache/deno
  .npm/_cacache .npm/_npx .npm-global .local/share/pnpm .pnpm-store .cache/pnpm .cache/yarn .yarn/berry/cache .cache/node
  .cache/node-gyp .cache/ms-playwright .cache/puppeteer
  .pyenv .python-version .virtualenvs .local/share/virtualenvs .local/pipx .local/share/pipx .local/share/uv/python
  .local/share/uv/tools .local/share/pypoetry .cache/uv .cache/pip .cache/pypoetry .conda/envs .conda/pkgs
  miniconda3 anaconda3 miniforge3 micromamba .pixi/bin .pixi/envs
  .rustup go/bin go/pkg .goenv .sdkman .jdks .jenv .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .gradle/jdks
  .rbenv .rvm .rubies .gem/ruby .local/share/gem/ruby .nuget/packages .ghcup .cabal/bin .cabal/packages .cabal/store .opam
  .config/git/ignore .config/git/attributes
  Library/pnpm Library/Python Library/Java Library/Caches/pip Library/Caches/Yarn Library/Caches/ms-playwright`);
const IN_CARGO_HOME = words('bin registry git env');
/** Each of these variables names a toolchain, or certificates. */
const TOOLCHAIN_VARIABLES = words(`
  NVM_DIR VOLTA_HOME PNPM_HOME PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX RUSTUP_HOME GOROOT JAVA_HOME ANDROID_HOME RBENV_ROOT
  GEM_HOME SDKROOT SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS`);
/** What the programs in a `bin` folder load from beside it. */
const BESIDE_BIN = words('lib lib64 libexec include pyvenv.cfg');

/** A build can need these, to find its packages in the cache. Each is shown unless it holds a credential. */
const SETTINGS = words('.m2/settings.xml .gradle/gradle.properties .config/mise/config.toml');
const SETTINGS_BYTES = 1 << 20;
/** Where a toolchain's own folder can hold the login to a registry. */
const IN_PREFIX = words('etc/npmrc pip.conf .condarc');

const CREDENTIALS = words(`
  .ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .yarnrc.yml .pypirc .pgpass .git-credentials .gem/credentials
  .password-store .config/gh .config/gcloud .config/git/credentials .local/share/keyrings`);

/** The home of an account such as `daemon`, or of a container's user, can be a folder of the system. */
const SYSTEM_FOLDER = /^\/((usr\/)?s?bin|usr|etc|dev(\/null)?|var|opt)?$/;

export function mayHoldCredential(text: string): boolean {
  return /token|passw|passphrase|secret|credential|bearer|authoriz|api.?key|:\/\/[^\s/]+@|\b(gh[a-z]_|github_pat_|glpat-)/i.test(
    text,
  );
}

/** `HOME`, and the account's own home if that is another, as they are spelled. */
export function homes(): string[] {
  const all = [homedir()];
  try {
    all.push(userInfo().homedir);
  } catch {
    // A container's user may have no account.
  }
  const given = all.filter((home) => isAbsolute(home)).map((home) => resolve(home));
  return [...new Set(given)].filter((home) => !SYSTEM_FOLDER.test(home));
}

/**
 * The toolchains, package caches and build settings that a command with this environment may read, as they are spelled.
 * No link in `workspace` is followed, because a command could have made it.
 */
export function toolchains(env: NodeJS.ProcessEnv, workspace: string): string[] {
  const real = existing(homes());
  const bins = [...pathsIn(env.PATH), dirname(process.execPath)];
  const linked = bins
    .filter((bin) => isInAny([...homes(), ...real], bin))
    .flatMap(entriesOf)
    .flatMap(({ path, isLink }) =>
      isLink && isProgram(path) && !hasLinkIn(workspace, path)
        ? [path, ...existing([path]).flatMap(besideProgram)]
        : [],
    );
  const settings = [...inHomes(SETTINGS), ...within(cargoHomes(env), ['config.toml', 'config'])];
  return [
    ...inHomes(TOOLCHAINS),
    ...within(cargoHomes(env), IN_CARGO_HOME),
    ...within(pathsIn(env.GOPATH), ['bin', 'pkg']),
    ...TOOLCHAIN_VARIABLES.flatMap((name) => pathsIn(env[name])),
    ...bins.flatMap((bin) => [bin, ...besideBin(bin)]),
    ...linked,
    ...settings.filter(isHarmless),
  ].filter((path) =>
    existing([path]).some((found) => !real.some((home) => contains(found, home)) && !hasLinkIn(workspace, path)),
  );
}

/** The usual places of keys and logins. They are hidden even where a link, a toolchain or the workspace would show them. */
export function credentials(env: NodeJS.ProcessEnv): string[] {
  const versions = within([...inHomes(['.nvm']), ...pathsIn(env.NVM_DIR)], ['versions/node']).flatMap(entriesOf);
  const prefixes = [
    ...versions.map(({ path }) => path),
    ...[...pathsIn(env.PATH), dirname(process.execPath)].map(dirname),
    ...inHomes(['.npm-global', 'miniconda3', 'anaconda3', 'miniforge3']),
  ];
  return [
    ...inHomes(CREDENTIALS),
    ...within(cargoHomes(env), ['credentials.toml', 'credentials']),
    ...within([...new Set(prefixes)], IN_PREFIX).filter((path) => statOf(path) && !isHarmless(path)),
  ];
}

function besideProgram(program: string): string[] {
  const folder = dirname(program);
  return basename(folder) === 'bin' ? [folder, ...besideBin(folder)] : [];
}

function besideBin(folder: string): string[] {
  return basename(folder) === 'bin' ? within([dirname(folder)], BESIDE_BIN) : [];
}

function isHarmless(file: string): boolean {
  const stats = statOf(file);
  try {
    return stats?.isFile() === true && stats.size <= SETTINGS_BYTES && !mayHoldCredential(readFileSync(file, 'utf8'));
  } catch {
    return false;
  }
}

function cargoHomes(env: NodeJS.ProcessEnv): string[] {
  return [...inHomes(['.cargo']), ...pathsIn(env.CARGO_HOME)];
}

function pathsIn(list = ''): string[] {
  return list.split(delimiter).flatMap((path) => (isAbsolute(path) ? resolve(path) : []));
}

function inHomes(names: readonly string[]): string[] {
  return within(homes(), names);
}

function within(folders: readonly string[], names: readonly string[]): string[] {
  return folders.flatMap((folder) => names.map((name) => join(folder, name)));
}
