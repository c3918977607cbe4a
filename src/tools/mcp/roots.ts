import { basename, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { absolute, statOf } from '../standard/access/paths.js';
import type { McpServer } from './config.js';

const THIS_MACHINE = ['localhost', '127.0.0.1', '[::1]'];

export interface Root {
  readonly uri: string;
  readonly name: string;
}

/**
 * The folders that a server is told to work in. One whose arguments name a folder is told none: the reference filesystem
 * server drops those folders for the roots, and would reach files that its entry keeps from it. Nor is one on another machine,
 * which cannot use the path, and would learn the names of the user and the project from it.
 */
export function rootsFor(server: McpServer, workspace: string | undefined): Root[] {
  if (workspace === undefined) return [];
  if ('url' in server && !THIS_MACHINE.includes(new URL(server.url).hostname)) return [];
  const { args = [], cwd = '.' } = 'url' in server ? {} : server;
  // An argument can be a whole command line, as after `sh -c`.
  const words = args.flatMap((argument) => [argument, ...argument.split(/["']/), ...argument.split(/[\s"';]/)]);
  const paths = words.map((word) => word.replace(/^--[\w-]+=/, '')).filter(Boolean);
  if (paths.some((path) => statOf(absolute(path, resolve(cwd)))?.isDirectory())) return [];
  const folder = resolve(workspace);
  return [{ uri: pathToFileURL(folder).href, name: basename(folder) }];
}
