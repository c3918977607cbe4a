// What a conversation knows of the schedules that have sent to it, so that a firing can tell whether the last is done.
import type { ArrivedFiring } from './control.js';
import type { Overview } from './overview.js';

/**
 * The firings whose work is open: the model has yet to finish, or a call that it has made since is open. A call from
 * before a firing is no part of its work, so a schedule can look in on a long job. Each message drops the others from the
 * control record, so the turns that later messages bring are not taken for theirs.
 */
export function openFirings({ owed, stall, calls, control }: Overview): ArrivedFiring[] {
  const isOpen = ({ afterBoxId }: ArrivedFiring) => owed || stall || calls.some(({ boxId }) => boxId > afterBoxId);
  return control.firings?.filter(isOpen) ?? [];
}
