import { type ChildProcess, type StdioOptions, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';

/**
 * A process that outlives the host. It waits for its stdin to close, which the host's death does as well as `end`, so
 * there is one way to end a tree. A member is whatever is in the root's group, carries the mark in its environment
 * (Linux alone shows that), or descends from a member. Members get SIGTERM, and SIGKILL a few seconds later.
 */
const REAPER = `
trap '' HUP INT TERM
read -r root; read -r _
mark=$1 scratch=$2 members=
shift 2
find_members() {
  marked=$(grep -lsF "$mark" /proc/[0-9]*/environ | cut -d/ -f3)
  members=$(ps -A -o pid= -o ppid= -o pgid= -o stat= | awk -v root="$root" -v marked="$(echo $marked)" -v known="$(echo $members)" '
    BEGIN { split(marked, list); for (i in list) member[list[i]] }
    $4 !~ /^Z/ { parent[$1] = $2; if ($3 == root || index(" " known " ", " " $1 " ")) member[$1] }
    END {
      do { grew = 0; for (p in parent) if (!(p in member) && (parent[p] in member)) { member[p]; grew = 1 } } while (grew)
      for (p in member) print p
    }')
  [ -n "$members" ]
}
# The group is signalled as one, which no fork can slip past, and nobody is signalled twice.
if find_members; then
  strays=$(ps -A -o pid= -o pgid= | awk -v root="$root" -v all="$(echo $members)" '
    $2 == root { grouped[$1] } END { split(all, list); for (i in list) if (!(list[i] in grouped)) print list[i] }')
  kill -s TERM -- "-$root" $strays
  sleep 0.02
fi
pass=0
while [ -n "$members" ] && [ $pass -lt 20 ] && find_members; do
  pass=$((pass + 1))
  [ $pass -gt 15 ] && kill -s KILL $members
  sleep 0.1
done
[ -n "$root" ] && kill -s KILL -- "-$root"
[ $# -gt 0 ] && "$@"
[ -n "$scratch" ] && rm -rf -- "$scratch"
`;

export interface TreeOptions {
  readonly cwd?: string;
  readonly env: NodeJS.ProcessEnv;
  readonly stdio: StdioOptions;
  /** A folder to remove once the tree has ended. */
  readonly scratch?: string;
  /** A program and its arguments, to run once the tree has ended, even if the host has died. */
  readonly tidy?: readonly string[];
}

export interface ProcessTree {
  readonly root: ChildProcess;
  /** Ends every process that is left, and resolves when they are gone. */
  end(): Promise<void>;
}

/** Starts a program that cannot outlive its root process or the host, and nor can what it starts. Not for Windows. */
export function spawnTree(program: string, args: readonly string[], options: TreeOptions): ProcessTree {
  const { cwd, env, stdio, scratch = '', tidy = [] } = options;
  const mark = `MEANWHILE_TREE_${randomBytes(8).toString('hex')}`;
  const reaper = spawn('/bin/sh', ['-c', REAPER, 'meanwhile-reaper', mark, scratch, ...tidy], {
    // Not the host's PATH, which may lead into a folder that a sandboxed command can write to.
    env: { PATH: '/usr/bin:/bin' },
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const reaped = new Promise<void>((resolve) => reaper.on('error', () => resolve()).on('exit', () => resolve()));
  if (!reaper.pid) throw new Error('No process could be started.');
  reaper.stdin.on('error', () => {});
  const end = () => {
    reaper.stdin.end();
    return reaped;
  };
  try {
    const root = spawn(program, args, { cwd, env: { ...env, [mark]: '1' }, stdio, detached: true });
    if (root.pid) reaper.stdin.write(`${root.pid}\n`);
    root.on('error', end).on('exit', end);
    return { root, end };
  } catch (error) {
    void end();
    throw error;
  }
}
