// npm run bench -- [--time-only] [--against DIR]. docs/performance.md has the method.
import { cpus, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { startMinio } from '../support/minio.ts';
import { run } from '../support/process.ts';
import { toolEnv } from '../support/tools.ts';
import { compare } from './compare.ts';
import { putGrowth, readGrowth } from './growth.ts';
import { benchSummary } from './summary.ts';

const { values } = parseArgs({ options: { against: { type: 'string' }, 'time-only': { type: 'boolean' } } });
const timeOnly = values['time-only'] ?? false;
// npm runs a script in the package's folder, wherever it was called.
const against = values.against && resolve(process.env.INIT_CWD ?? '.', values.against);
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
// Exiting is what stops MinIO and removes the scratch folder.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const [terraform] = (await run('terraform', ['version'], { env: toolEnv() })).stdout.split('\n');
const machine = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
console.log(`${machine}, ${process.platform} ${process.arch}, Node ${process.version}, ${terraform}.\n`);

const minio = await startMinio();
await compare(minio, against, timeOnly);
if (!timeOnly) {
  await readGrowth(minio);
  await putGrowth(minio);
  benchSummary();
}
await minio.stop();
