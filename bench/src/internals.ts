// All that the benchmark takes from behind the package's entry points.

// The peers that run Codex start the same binary under the same lockdown.
export { startAppServer } from '../../dist/codex/process/app-server.js';
export { codexBinary } from '../../dist/codex/process/binary.js';
export { runCodex, writeCatalogue } from '../../dist/codex/process/catalogue.js';
export { lockedThread, MODEL_OVERRIDES, processFlags } from '../../dist/codex/process/lockdown.js';
// The activity feed is filled directly, as the large stores are.
export { newActivity } from '../../dist/domain/activity.js';
export { instructionsKey } from '../../dist/domain/given-instructions.js';
// The page is served as `meanwhile serve` serves it.
export { listen } from '../../dist/server/listen.js';
export { definitionColumns, progressColumns, type Schedule } from '../../dist/store/schedules.js';
export { tagsOfContext } from '../../dist/store/search.js';
// Large stores are filled directly, since 100,000 real turns would take too long.
export { openStore } from '../../dist/store/setting.js';
export { SqliteStore } from '../../dist/store/sqlite/store.js';
export { emptyConversation, type NewConversation, type Store } from '../../dist/store/store.js';
// The scripted model reads Meanwhile's requests as the test kit does.
export { readRequest } from '../../dist/testing/request.js';
// Snapshots are timed without the sandbox and the model.
export { Tracker } from '../../dist/tools/standard/undo/tracker.js';
export { planUndo } from '../../dist/tools/standard/undo/undo.js';
