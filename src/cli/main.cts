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

  // A user's tools module may have left timers or sockets open.
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}

// A reader that has had enough, such as `head`, is no error. Nor is a terminal that has hung up.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error;
  });
}

// Node would call this a success.
process.once('beforeExit', () => {
  console.error('meanwhile: Waiting for a promise that can never settle. Look in the modules given to --tools.');
  process.exitCode = 1;
});

void main();
