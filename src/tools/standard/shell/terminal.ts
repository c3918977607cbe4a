import { systemProgram } from '../access/git.js';

/**
 * `script` takes one string for a shell, so the command comes in a variable and needs no quoting. The terminal is wide, so
 * that programs do not break their lines.
 */
const START = (shell: readonly string[]) =>
  'stty rows 50 cols 200; c=$MEANWHILE_COMMAND; SHELL=$MEANWHILE_SHELL; unset MEANWHILE_COMMAND MEANWHILE_SHELL; ' +
  `exec ${shell.join(' ')} -c "$c"`;

/**
 * How to run a command on a pseudo-terminal whose keyboard is stdin. The system's `script` does that inside the sandbox, so
 * the terminal is one of the sandbox's own, and no native addon is needed.
 */
export function onTerminal(shell: readonly string[], command: string) {
  const script = systemProgram('script');
  if (!script) throw new Error('Nothing ran: an interactive command needs the program `script`, from util-linux.');
  const words =
    process.platform === 'linux'
      ? [script, '-qfec', START(shell), '/dev/null']
      : // BSD's refuses a socket as stdin, which is what Node's pipes are.
        [
          '/bin/bash',
          '-c',
          'exec "$@" < <(exec /bin/cat)',
          'sh',
          script,
          '-q',
          '/dev/null',
          '/bin/sh',
          '-c',
          START(shell),
        ];
  return {
    words,
    env: { MEANWHILE_COMMAND: command, MEANWHILE_SHELL: process.env.SHELL ?? shell[0], SHELL: '/bin/sh' },
  };
}
