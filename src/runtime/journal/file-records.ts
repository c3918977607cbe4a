// These functions run inside a step, so each sees what the earlier steps have recorded.
import type { ToolCallId } from '../../boxes/call-id.js';
import { entryFor, type FileUse, type FileVersion, type KeyReader, knownVersion } from '../../domain/file-versions.js';
import type { Journal } from './journal.js';

export async function recordFileUse(
  journal: Journal,
  stored: KeyReader,
  callId: ToolCallId,
  use: FileUse,
): Promise<void> {
  // Nobody gets the result of a call that has been cancelled.
  const call = journal.record.call(callId);
  const entry = call && (await entryFor(withUnstored(journal, stored), use, journal.now(), call));
  if (entry) journal.addKey(...entry);
}

export function recordedVersion(journal: Journal, stored: KeyReader, path: string): Promise<FileVersion | undefined> {
  return knownVersion(withUnstored(journal, stored), path);
}

function withUnstored(journal: Journal, stored: KeyReader): KeyReader {
  return async (key) => journal.unstoredKey(key) ?? stored(key);
}
