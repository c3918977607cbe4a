import { dirname, join, resolve } from 'node:path';
import { PACKAGES, pythonModule } from '../standard/access/host-code.js';
import { isProgram, statOf } from '../standard/access/paths.js';
import type { StdioServer } from './config.js';

/** An argument can also name the server's data, which the tools may go on changing. */
const PROGRAM = /\.([cm]?[jt]sx?|py|rb|php|pl|lua|sh|jar|dll|wasm)$/;
const RUNS_PACKAGE = /^(npx|pnpx|bunx|npm|pnpm|yarn)$/;

/** The files and folders that a server's command line says it runs. They need not exist. */
export function serverCode({ command, args = [], cwd }: StdioServer): string[] {
  const folder = resolve(cwd ?? '.');
  const program = /[/\\]/.test(command) ? [resolve(folder, command)] : [];
  const environments = program.map((path) => dirname(dirname(path))).filter((path) => statOf(join(path, 'pyvenv.cfg')));
  const files = args.map((argument) => resolve(folder, argument.replace(/^--[\w-]+=/, '')));
  const [module] = (args.includes('-m') && args[args.indexOf('-m') + 1]?.split('.')) || [];
  return [
    ...program,
    ...environments,
    ...files.filter((file) => PROGRAM.test(file) || isProgram(file)),
    ...(module ? pythonModule(folder, module) : []),
    ...(RUNS_PACKAGE.test(command) ? [join(folder, PACKAGES)] : []),
  ];
}
