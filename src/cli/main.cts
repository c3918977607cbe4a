#!/usr/bin/env node
// This file and the program are CommonJS, because starting Node's ES module loader adds a fifth to the time of `--help`.
import commander = require('commander');
import program = require('./program.cjs');

async function main(): Promise<void> {
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof commander.CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else process.exitCode = (await import('./output/report.js')).report(error);
  }

  // Flush the output and exit explicitly, because a user's tools module may have left timers or sockets open.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}

// It is not an error when a reader such as `head` closes the pipe early, or when the terminal is closed.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error;
  });
}

// When nothing is left to run but `main` has not finished, Node would exit with 0 and no message.
process.once('beforeExit', () => {
  console.error('meanwhile: Waiting for a promise that can never settle. Look in the modules given to --tools.');
  process.exitCode = 1;
});

void main();
