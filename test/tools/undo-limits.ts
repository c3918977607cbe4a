/** The limits of undo, with an hour for each that a busy machine could pass. For `vi.mock`. */
export function patient(limits) {
  const times = { listMs: 3_600_000, copyMs: 3_600_000 };
  return {
    ...limits,
    BRIEF_MS: 3_600_000,
    REPOSITORY: { ...limits.REPOSITORY, ...times },
    PLAIN_FOLDER: { ...limits.PLAIN_FOLDER, ...times },
  };
}
