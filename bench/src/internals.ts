// All that the benchmark takes from behind the package's entry points. The peers that run Codex need it, to start the
// same binary under the same lockdown.

export { startAppServer } from '../../dist/codex/process/app-server.js';
export { codexBinary } from '../../dist/codex/process/binary.js';
export { writeCatalogue } from '../../dist/codex/process/catalogue.js';
export { lockedThread, processFlags } from '../../dist/codex/process/lockdown.js';
