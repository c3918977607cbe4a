#!/usr/bin/env node
import { CommanderError } from 'commander';
import { program } from './program.js';

// A reader that has had enough, such as `head`, is no error. Nor is a terminal that has hung up.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else process.exitCode = (await import('./report.js')).report(error);
}

// A user's tools module may have left timers or sockets open.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
process.exit();
