import { join, relative, sep } from 'node:path';
import type { CodexOptions } from '../../../codex/process/binary.js';
import { codexHome } from '../../../codex/process/binary.js';
import { codexFiles, PROTECTED_NAMES } from '../../../codex/process/sandbox.js';
import { dataFolder } from '../../../store/data-folder.js';
import { credentialsFolder } from '../../credentials-folder.js';
import { hostPaths } from '../../host-paths.js';
import { skillPaths } from '../skills/skill-files.js';
import { pointerIn } from './git.js';
import { credentials, homes, toolchains } from './home.js';
import { hostCode } from './host-code.js';
import { absolute, allBut, contains, existing, isInAny } from './paths.js';

/** What a runtime keeps in its data folder. */
const DATA_ENTRIES = [
  'meanwhile.db',
  'meanwhile.db-wal',
  'meanwhile.db-shm',
  'owners',
  'hosts',
  'token',
  'snapshots',
  'sandboxes',
];
/** In a workspace that is a home, these belong to the work. Its other dot files are the user's settings and logins. */
const PROJECT_DOT_FILE = /^\.git(hub|ignore.*|attributes|modules)?$/;

export interface AccessOptions {
  readonly readOnly?: readonly string[];
  readonly hidden?: readonly string[];
  readonly readable?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly codex?: CodexOptions;
}

/** Real paths that the tools may not read, or may not change, with the reason that the model is given. */
export interface Closed {
  readonly paths: readonly string[];
  readonly why: string;
}

/** Decides what the standard tools may read and change. It looks anew at each call, as files come and go. */
export class Access {
  readonly root: string;
  readonly readable: readonly string[];
  readonly #readOnly: readonly string[];
  readonly #hidden: readonly string[];
  readonly #env: Readonly<Record<string, string>>;
  readonly #codex: CodexOptions;
  readonly codexFiles: readonly string[];

  /** `root` is the workspace's real path. */
  constructor(root: string, { readOnly = [], hidden = [], readable = [], env = {}, codex = {} }: AccessOptions) {
    const resolved = (paths: readonly string[]) => paths.map((path) => absolute(path));
    this.root = root;
    this.readable = resolved(readable);
    this.#readOnly = resolved(readOnly);
    this.#hidden = resolved(hidden);
    this.#env = env;
    this.#codex = codex;
    this.codexFiles = codexFiles(codex);
  }

  /** What no standard tool may read, wherever it is. None of it contains the workspace. */
  hidden(): Closed[] {
    const { root } = this;
    const { data, secrets } = hostPaths();
    const aroundRoot = (path: string) => (contains(path, root) ? allBut(path, path === root ? [] : [root]) : path);
    const stores = existing([dataFolder(), ...data]).flatMap((folder) =>
      contains(folder, root) ? DATA_ENTRIES.map((name) => join(folder, name)) : folder,
    );
    const logins = existing([codexHome(), codexHome(this.#codex), credentialsFolder(), ...secrets]);
    const named = existing(this.readable);
    const keys = existing(credentials(this.#environment())).filter(
      (path) => ![root, ...named].some((shown) => contains(path, shown)),
    );
    return [
      { paths: [...stores, ...logins.flatMap(aroundRoot)], why: "It holds the host's own data or logins" },
      { paths: existing(this.#hidden).flatMap(aroundRoot), why: 'It holds secrets' },
      {
        paths: [...keys, ...this.#dotFiles(named)],
        why: "It holds the user's settings or keys, and is not named as readable",
      },
    ];
  }

  /** What they may not change inside the workspace, besides each `.git` below its top. */
  readOnly(): Closed[] {
    const inside = (paths: readonly string[]) =>
      paths.filter((path) => path !== this.root && contains(this.root, path));
    const ofHome = this.#homesInside().length > 0 ? existing(this.toolchains()) : [];
    return [
      { paths: inside(existing(this.#readOnly)), why: 'The host protects it' },
      {
        paths: inside([...hostCode(), ...existing(this.codexFiles)]),
        why: 'The host runs it outside the sandbox',
      },
      { paths: inside(ofHome), why: "It is one of the user's toolchains" },
    ];
  }

  /** What the sandbox itself keeps read-only, whether it exists or not. */
  protectedPaths(): string[] {
    const repository = pointerIn(join(this.root, '.git'), /^gitdir:(.+)/);
    return [...PROTECTED_NAMES.map((name) => join(this.root, name)), ...(repository ? [repository] : [])];
  }

  /** With the skills, whose scripts a command runs like any other of the user's programs. */
  toolchains(): string[] {
    return [...toolchains(this.#environment(), this.root), ...skillPaths(this.root)];
  }

  /** A workspace that holds a home does not show that home's dot files. */
  #dotFiles(named: readonly string[]): string[] {
    const inside = this.#homesInside();
    const kept = inside.length > 0 ? [...existing(this.toolchains()), ...named] : [];
    return inside.flatMap((home) =>
      (isInAny(named, home) ? [] : allBut(home, kept)).filter((path) => {
        const [top = ''] = relative(home, path).split(sep);
        return (top.startsWith('.') && !PROJECT_DOT_FILE.test(top)) || top === 'Library';
      }),
    );
  }

  #homesInside(): string[] {
    return existing(homes()).filter((home) => contains(this.root, home));
  }

  #environment(): NodeJS.ProcessEnv {
    return { ...process.env, ...this.#env };
  }
}
