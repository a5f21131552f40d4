// Runs the core scenarios in any image, against a MinIO on loopback:
//   npx tsx test/image/run.ts docker run --rm --network host IMAGE
import { readFileSync } from 'node:fs';
import { freshBucket, startMinio } from '../support/minio.ts';
import { startProcess } from '../support/process.ts';

const [runtime, ...args] = process.argv.slice(2);
if (!runtime)
  throw new Error('Give the command that starts a container, such as: docker run --rm --network host IMAGE');

const minio = await startMinio();
try {
  // The script goes in as an argument, so nothing needs mounting.
  const script = readFileSync(new URL('scenarios.sh', import.meta.url), 'utf8');
  const backendConfig = JSON.stringify((await freshBucket(minio)).backendConfig());
  const command = [...args, 'bash', '-c', script, 'scenarios', backendConfig];
  const { code, stdout, log } = await startProcess(runtime, command, { env: process.env }).done;
  if (code !== 0) process.stderr.write(log);
  process.stdout.write(stdout);
  process.exitCode = code ?? 1;
} finally {
  await minio.stop();
}
