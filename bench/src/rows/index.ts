import type { Row } from '../row.js';
import { cluster } from './cluster.js';
import { crowd } from './crowd.js';
import { diagonal, even, longArguments, mix, quick, slowArguments } from './graphs.js';
import { history } from './history.js';
import { question } from './question.js';
import { startup } from './startup.js';
import { turn } from './turn.js';

export const ROWS: readonly Row[] = [
  diagonal,
  even,
  quick,
  mix,
  longArguments,
  slowArguments,
  question,
  turn,
  crowd,
  history,
  startup,
  cluster,
];
