import type { ActivityFilter, ActivityItem, ActivityType, Runtime } from '../../index.js';
import type { StoreFlags } from '../host/flags.js';
import { withRuntime } from '../host/with-runtime.js';
import { note, oneLine, plain, print, safeJson } from '../output/terminal.js';

interface ActivityFlags extends StoreFlags, Pick<ActivityFilter, 'after' | 'context'> {
  readonly type?: readonly ActivityType[];
  readonly follow?: boolean;
  readonly json?: boolean;
}

export function activity({ data, store, follow, json, type, ...given }: ActivityFlags): Promise<void> {
  const filter = { ...given, types: type };
  return withRuntime({ data, store }, async (runtime, signal) => {
    let last: ActivityItem | undefined;
    for await (last of follow ? runtime.activity({ ...filter, signal }) : storedItems(runtime, filter))
      await print(`${json ? safeJson(JSON.stringify(last)) : lineOf(last)}\n`);
    if (json) return;
    if (last) note(`To see only what comes next, add: --after ${last.cursor}`);
    else if (!follow) note('There is no such activity.');
  });
}

async function* storedItems(runtime: Runtime, filter: ActivityFilter): AsyncGenerator<ActivityItem> {
  for (let { after } = filter; ; ) {
    const { items, cursor, more } = await runtime.activityPage({ ...filter, after });
    yield* items;
    if (!more) return;
    after = cursor;
  }
}

function lineOf(item: ActivityItem): string {
  const time = `${new Date(item.at).toISOString().slice(0, 19)}Z`;
  const subject = item.type === 'skipped' ? item.scheduleId : item.conversationId;
  return `${time}  ${item.type.padEnd(8)}  ${plain(subject)}  ${oneLine(detailOf(item))}`;
}

function detailOf(item: ActivityItem): string {
  switch (item.type) {
    case 'approval':
      return `${item.name} ${item.parsed ?? item.arguments}`;
    case 'question':
      return item.question.text;
    case 'stalled':
      return `${item.stall.code}: ${item.stall.message}`;
    case 'settled':
      return item.stopped ? '(stopped)' : item.text;
    case 'skipped':
      return `${item.reason}: ${item.message}`;
  }
}
