// All that the benchmark takes from behind the package's entry points. The peers that run Codex need it, to start the
// same binary under the same lockdown.

export { startAppServer } from '../../dist/codex/app-server.js';
export { codexBinary } from '../../dist/codex/binary.js';
export { writeCatalogue } from '../../dist/codex/catalogue.js';
export { lockedThread, processFlags } from '../../dist/codex/lockdown.js';
