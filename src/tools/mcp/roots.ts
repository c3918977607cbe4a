import { basename, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { absolute, statOf } from '../standard/access/paths.js';
import type { McpServer } from './config.js';

export interface Root {
  readonly uri: string;
  readonly name: string;
}

/**
 * The folders that a server is told to work in. One whose arguments name a folder is told none: the reference filesystem
 * server drops those folders for the roots, and would reach files that its entry keeps from it.
 */
export function rootsFor(server: McpServer, workspace: string | undefined): Root[] {
  if (workspace === undefined) return [];
  const { args = [], cwd = '.' } = 'url' in server ? {} : server;
  const paths = args.map((argument) => argument.replace(/^--[\w-]+=/, '')).filter(Boolean);
  if (paths.some((path) => statOf(absolute(path, resolve(cwd)))?.isDirectory())) return [];
  const folder = resolve(workspace);
  return [{ uri: pathToFileURL(folder).href, name: basename(folder) }];
}
