import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const HOST = fileURLToPath(new URL('host.js', import.meta.url));
const EXIT_DEADLINE_MS = 20_000;

/** Starts host.js on a scripted model. With `fileBlocks`, it can write no file past that many blocks of 512 bytes. */
export function startHost(model, { fileBlocks, ...plan }) {
  const command = [process.execPath, HOST, JSON.stringify({ data: model.data, codex: model.codex, ...plan })];
  const [file, ...args] = fileBlocks ? ['sh', '-c', `ulimit -f ${fileBlocks}; exec "$@"`, 'sh', ...command] : command;
  const child = spawn(file, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const reports = [];
  const lines = createInterface({ input: child.stdout }).on('line', (line) => reports.push(JSON.parse(line)));
  const ended = once(child, 'close').then(([code, signal]) => signal ?? code);
  return {
    reports,
    /** The signal that ended it, or its exit code. */
    ended,
    children: () => reports.flatMap(({ pid }) => pid ?? []),
    kill() {
      child.kill('SIGKILL');
      return ended;
    },
    /** Resolves with the first report that matches. */
    async reported(matches) {
      for (let over = false; !reports.some(matches); ) {
        if (over) throw new Error(`The host ended early, after: ${JSON.stringify(reports)}`);
        over = await Promise.race([once(lines, 'line').then(() => false), ended.then(() => true)]);
      }
      return reports.find(matches);
    },
  };
}

/** A zombie has ended, though in a container there may be nobody to reap it. */
export function liveProcesses() {
  const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8', maxBuffer: 2 ** 26 });
  return [...table.matchAll(/^\s*(\d+)\s+(\d+)\s+[^Z\s]\S*\s+(.*)/gm)].map(([, pid, parent, command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    command,
  }));
}

export function codexOf(host) {
  return liveProcesses().flatMap(({ pid, parent, command }) =>
    parent === host && command.includes('app-server') ? [pid] : [],
  );
}

/** Waits for these processes to end, and returns those that do not. */
export async function survivors(pids) {
  for (const deadline = Date.now() + EXIT_DEADLINE_MS; ; await sleep(50)) {
    const left = liveProcesses().filter(({ pid }) => pids.includes(pid));
    if (left.length === 0 || Date.now() > deadline) return left;
  }
}
