import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { client, existing, explain, newConversationId } from '../api.js';
import { forget } from '../compose/outbox.js';
import { goTo, shownId } from '../session.js';
import { download } from '../ui/download.js';
import { type Problem, problemOf } from './actions.js';
import { reportLate } from './late-failures.js';

/**
 * What can be done to a conversation as a whole. `underWay` names what has yet to end, and none of that is started
 * again. `report` is given a failure, or nothing to clear one.
 */
export function useManagement(id: string, title: string, report: (problem?: Problem) => void, onChange: () => void) {
  const [underWay, setUnderWay] = useState<string[]>([]);
  const shown = useRef({ title, isOnScreen: true });
  shown.current.title = title;
  useLayoutEffect(
    () => () => {
      shown.current.isOnScreen = false;
    },
    [],
  );
  const commands = useMemo(() => {
    const running = new Set<string>();
    const run = async (label: string, outcome: string, work: () => Promise<void>): Promise<boolean> => {
      if (running.has(label)) return false;
      setUnderWay([...running.add(label)]);
      report();
      try {
        await work();
        return true;
      } catch (error) {
        if (shown.current.isOnScreen) report(problemOf(error, `Not ${outcome}`));
        else reportLate(`“${shown.current.title}” was not ${outcome}`, explain(error));
        return false;
      } finally {
        running.delete(label);
        setUnderWay([...running]);
        onChange();
      }
    };
    return {
      rename: (to: string) =>
        run('Renaming…', `renamed to “${to}”`, async () => (await existing(id)).update({ title: to })),
      export: () => run('Exporting…', 'exported', () => exportInFull(id)),
      fork: (at: number) => run('Forking…', 'forked', () => fork(id, at)),
      erase() {
        const question = `Delete “${shown.current.title}” for good? Its work is ended, and its sub-agents are deleted too.`;
        if (!running.has('Deleting…') && confirm(question)) void run('Deleting…', 'deleted', () => erase(id));
      },
    };
  }, [id]);
  return { ...commands, underWay };
}

async function exportInFull(id: string): Promise<void> {
  const lines: string[] = [];
  for await (const line of client.export(id, { full: true })) lines.push(line);
  download(new Blob(lines, { type: 'application/x-ndjson' }), `${id}.jsonl`);
}

/** Opens the fork, unless the user has gone elsewhere or begun to type by the time that it is made. */
async function fork(id: string, at: number): Promise<void> {
  const movedOn = new AbortController();
  const { signal } = movedOn;
  for (const type of ['hashchange', 'input']) addEventListener(type, () => movedOn.abort(), { signal });
  try {
    const copy = await client.fork(id, newConversationId(), { at });
    if (!signal.aborted) goTo(copy.id);
  } finally {
    movedOn.abort();
  }
}

async function erase(id: string): Promise<void> {
  await client.delete(id);
  forget(id);
  if (shownId() === id) goTo();
}
