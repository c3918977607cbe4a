import { open } from '../../dist/index.js';
import { postgres } from '../../dist/postgres.js';
import * as jobs from './jobs.js';

const { name, input, options } = JSON.parse(process.argv[2]);
const { url, data, ...rest } = options;
const runtime = await open({ ...rest, ...(url ? { store: postgres(url) } : { data }) });
try {
  console.log(JSON.stringify(await { ...jobs }[name](runtime, input)));
} finally {
  await runtime.close();
}
