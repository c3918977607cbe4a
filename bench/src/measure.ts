/** Milliseconds on a clock that all the processes of a machine share. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export async function timed(work: () => unknown): Promise<number> {
  const start = now();
  await work();
  return now() - start;
}

export function median(values: readonly number[] = []): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function sum(values: readonly number[] = []): number {
  return values.reduce((total, value) => total + value, 0);
}
