import { noPostgres, startPostgres } from '../../../test/support/postgres-server.js';
import type { Arena } from '../arena.js';
import { now, sum, timed } from '../measure.js';
import type * as Node from '../processes/cluster-node.js';
import type { Outcome } from '../report/outcome.js';
import type { Row } from '../row.js';

const CONVERSATIONS = 1000;
const ONE_BY_ONE = 50;
/** Counting the statements of a turn with calls takes no more than this many. */
const WITH_CALLS = 100;

type Whose = 'own' | 'codex';
type Server = Awaited<ReturnType<typeof startPostgres>>;

async function measure(arena: Arena, server: Server): Promise<Outcome> {
  const url = await server.database();
  await server.sql(url, 'CREATE EXTENSION pg_stat_statements');
  // Room for all on each, or the survivor could not take over.
  const start = async (name: string, doomed: boolean) => {
    const node = arena.spawn<typeof Node>(new URL('../processes/cluster-node.js', import.meta.url));
    const pid = await node.call('start', url, await arena.place(), CONVERSATIONS, doomed);
    return { node, pid, ids: Array.from({ length: CONVERSATIONS / 2 }, (_, index) => `${name}${index}`) };
  };
  const [doomed, survivor] = [await start('a', true), await start('b', false)];

  /** Counts every statement that reaches the database, heartbeats and notifications included. */
  const counted = async (turns: number, work: () => Promise<unknown>) => {
    await server.sql(url, 'SELECT pg_stat_statements_reset()');
    const ms = await timed(work);
    const [total] = await server.sql(url, 'SELECT sum(calls) AS calls FROM pg_stat_statements');
    return { ms, statements: Number(total?.calls) / turns };
  };
  const everywhere = (plan: string, turns = CONVERSATIONS) =>
    counted(turns, () =>
      Promise.all([doomed, survivor].map(({ node, ids }) => node.call('ask', ids.slice(0, turns / 2), plan))),
    );

  const usages = () => Promise.all([doomed, survivor].map(({ node }) => node.call('usage')));

  const first = await everywhere('turn');
  const before = await usages();
  const plain = await everywhere('turn');
  const after = await usages();
  const calls = await everywhere('crowd', WITH_CALLS);
  const alone = await counted(ONE_BY_ONE, async () => {
    for (const id of survivor.ids.slice(0, ONE_BY_ONE)) await survivor.node.call('ask', [id], 'turn');
  });
  const loaded = await usages();
  const peakMb = (whose: Whose) => Math.max(...loaded.map((usage) => usage[whose].peakBytes)) / 1e6;
  const cpuMsPerTurn = (whose: Whose) =>
    (sum(after.map((usage) => usage[whose].cpuMs)) - sum(before.map((usage) => usage[whose].cpuMs))) / CONVERSATIONS;

  // New ones, as the model would take the results in the others' histories for the long call's.
  const busy = doomed.ids.map((id) => `${id}long`);
  await doomed.node.call('beginLongCalls', busy);
  const killedAt = now();
  process.kill(doomed.pid, 'SIGKILL');
  const resumed = (await survivor.node.call('longCalls', busy.length)).map((at) => at - killedAt);
  await survivor.node.call('settle', busy);
  const settledMs = now() - killedAt;
  await survivor.node.close();

  return {
    lines: [
      { label: 'Create all, with a first turn', ms: [first.ms] },
      { label: 'A plain turn in each', ms: [plain.ms] },
      { label: `Three 5 ms calls in ${WITH_CALLS} of them`, ms: [calls.ms] },
      { label: 'A plain turn alone (mean)', ms: [alone.ms / ONE_BY_ONE] },
      { label: 'From the kill until its 500 have settled', ms: [settledMs] },
    ],
    figures: [
      { what: 'Plain turns a second', value: CONVERSATIONS / (plain.ms / 1000) },
      { what: 'Statements a turn, under load', cost: true, value: plain.statements },
      { what: 'Statements a turn, alone', cost: true, value: alone.statements },
      { what: 'Statements a turn of 3 calls', cost: true, value: calls.statements },
      { what: 'CPU a turn, node, ms', cost: true, value: cpuMsPerTurn('own') },
      { what: 'CPU a turn, its Codex, ms', value: cpuMsPerTurn('codex') },
      { what: 'Peak memory of a node, MB', cost: true, value: peakMb('own') },
      { what: 'Peak memory of its Codex, MB', value: peakMb('codex') },
      { what: 'Takeover of the first, s', cost: true, value: Math.min(...resumed) / 1000 },
      { what: 'Takeover of all 500, s', cost: true, value: Math.max(...resumed) / 1000, target: ['at most', 15] },
    ],
  };
}

export const cluster: Row = {
  name: 'cluster',
  title: `${CONVERSATIONS.toLocaleString('en')} conversations over two nodes on PostgreSQL, one of which is then killed`,
  unavailable: noPostgres ? 'PostgreSQL is not installed' : undefined,
  async run(arena) {
    const server = await startPostgres(['shared_preload_libraries=pg_stat_statements']);
    return measure(arena, server).finally(() => server.close());
  },
};
