import type { ScheduleInfo, ScheduleListOptions, ScheduleOptions } from '../interface/schedules.js';
import { checkCounts, checkOptions, contextToMatch, invalid, segmentOf } from './arguments.js';
import type { Http } from './http.js';
import { listIn, paged } from './reading.js';

const pathOf = (id: string) => `schedules/${segmentOf('schedule ID', id)}`;

export async function putSchedule(http: Http, id: string, options: ScheduleOptions): Promise<ScheduleInfo> {
  const at = options?.at instanceof Date ? options.at.getTime() : options?.at;
  if (Number.isNaN(at)) throw invalid('schedule', 'at: expected a valid date');
  if (options?.conversation !== undefined) contextToMatch(options.context);
  return http.json({ method: 'PUT', path: pathOf(id), body: { ...options, at } }, 'timeZone');
}

export async function readSchedules(http: Http, options: ScheduleListOptions): Promise<ScheduleInfo[]> {
  const { after, limit, context, conversation } = checkOptions(options, 'after', 'limit', 'context', 'conversation');
  checkCounts({ limit });
  const filter = { context: contextToMatch(context), conversation };
  return paged<ScheduleInfo>(limit ?? Infinity, (last, size) =>
    listIn(http, 'schedules', 'schedules', { ...filter, after: last?.id ?? after, limit: size }),
  );
}

export async function removeSchedule(http: Http, id: string): Promise<boolean> {
  return (await http.json<{ removed: boolean }>({ method: 'DELETE', path: pathOf(id), once: true }, 'removed')).removed;
}

export async function releaseSchedule(http: Http, id: string): Promise<boolean> {
  const call = { method: 'POST', path: `${pathOf(id)}/release`, body: {}, once: true } as const;
  return (await http.json<{ released: boolean }>(call, 'released')).released;
}
