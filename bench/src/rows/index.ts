import type { Row } from '../row.js';
import { approvals } from './approvals.js';
import { attach } from './attach.js';
import { cluster } from './cluster.js';
import { command } from './command.js';
import { crowd } from './crowd.js';
import { diagonal, even, five, longArguments, mix, one, quick, slowArguments } from './graphs.js';
import { history } from './history.js';
import { images } from './images.js';
import { list } from './list.js';
import { page } from './page.js';
import { parked } from './parked.js';
import { question } from './question.js';
import { queue } from './queue.js';
import { startup } from './startup.js';
import { turn } from './turn.js';

export const ROWS: readonly Row[] = [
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
  startup,
  attach,
  command,
  cluster,
  // Last, so that the large stores that these keep disturb no other row. `parked` adds to the store that `list` reads.
  approvals,
  queue,
  images,
  list,
  parked,
];
