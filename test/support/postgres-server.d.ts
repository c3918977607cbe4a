export const noPostgres: boolean;

export function startPostgres(settings: readonly string[]): Promise<{
  start(): Promise<unknown>;
  stop(): Promise<unknown>;
  sql(url: string, text: string, values?: unknown[]): Promise<Record<string, unknown>[]>;
  database(): Promise<string>;
  close(): Promise<unknown>;
}>;
