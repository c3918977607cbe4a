// node test/simulation/main.js [--from N] [--seeds N] [--sweeps N] [--break BUG]
// node test/simulation/main.js --seed N [--crash-before WRITE | --crash-after WRITE] [--break BUG]
// Add --schedules to either for the simulation of schedules.
import { load } from './load.js';

const { main } = load('cli.ts');
if (!(await main(process.argv.slice(2)))) process.exitCode = 1;
