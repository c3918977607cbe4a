import type { Row } from '../row.js';
import { activityDelay, activityPage, activityWriters } from './activity.js';
import { approvals } from './approvals.js';
import { attach } from './attach.js';
import { cluster } from './cluster.js';
import { command } from './command.js';
import { crowd } from './crowd.js';
import { deferred } from './deferred.js';
import { deploys } from './deploys.js';
import { diagonal, even, five, longArguments, mix, one, quick, slowArguments } from './graphs.js';
import { parallelGrowth, serialGrowth } from './growth.js';
import { heap } from './heap.js';
import { history } from './history.js';
import { images } from './images.js';
import { invoices } from './invoices.js';
import { kill } from './kill.js';
import { list } from './list.js';
import { longCall } from './long-call.js';
import { page } from './page.js';
import { parked } from './parked.js';
import { pdf } from './pdf.js';
import { question } from './question.js';
import { queue } from './queue.js';
import { schedules } from './schedules.js';
import { scriptDiagonal, scriptEven, scriptMix, scriptQuick } from './scripts.js';
import { sizes } from './sizes.js';
import { snapshots } from './snapshots.js';
import { startup } from './startup.js';
import { steps } from './steps.js';
import { turn } from './turn.js';
import { usage } from './usage.js';
import { waiting } from './waiting.js';

export const ROWS: readonly Row[] = [
  scriptEven,
  scriptDiagonal,
  scriptQuick,
  scriptMix,
  steps,
  invoices,
  longCall,
  kill,
  sizes,
  one,
  five,
  even,
  diagonal,
  quick,
  mix,
  longArguments,
  slowArguments,
  question,
  turn,
  crowd,
  history,
  page,
  pdf,
  startup,
  attach,
  command,
  snapshots,
  cluster,
  deploys,
  // Last, so that the large stores that these keep disturb no other row. `parked` adds to the store that `list` reads.
  serialGrowth,
  parallelGrowth,
  waiting,
  approvals,
  deferred,
  queue,
  images,
  heap,
  activityDelay,
  activityWriters,
  activityPage,
  usage,
  schedules,
  list,
  parked,
];
