// docs/performance.md has the options and the method.
import { cpus, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { startMinio } from '../support/minio.ts';
import { run } from '../support/process.ts';
import { toolEnv } from '../support/tools.ts';
import { growth } from './growth.ts';
import type { Step } from './jobs.ts';
import { realUse, STEPS, STORES } from './real-use.ts';

const many = { type: 'string', multiple: true } as const;
const { values } = parseArgs({ options: { against: { type: 'string' }, table: many, store: many, step: many } });
const { table = ['real-use', 'growth'], store = STORES, step = STEPS } = values;
// npm runs a script in the package's folder, wherever it was called.
const against = values.against && resolve(process.env.INIT_CWD ?? '.', values.against);
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
// Exiting is what stops the servers and removes the scratch folder.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const [terraform] = (await run('terraform', ['version'], { env: toolEnv() })).stdout.split('\n');
const machine = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
console.log(`${machine}, ${process.platform} ${process.arch}, Node ${process.version}, ${terraform}.\n`);

if (table.includes('real-use')) await realUse(against, store, step as Step[]);
if (table.includes('growth')) await growth(await startMinio());
process.exit();
